"""Imports point down the layers, in no circle, only the commands name flags, and names have one meaning."""

import ast
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

from tests.samples import ROOT

PACKAGE = "fairrec_cli"
LAYERS = [
    "runtime",
    "tables",
    "data",
    "fairness",
    "measure",
    "rating",
    "ranking",
    "papers",
    "study",
    "report",
    "api",
    "cli",
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((ROOT / PACKAGE).rglob("*.py"))
}


def imported_modules(source, package):
    """The package's modules that some code imports, in any form and at any depth."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in SOURCES)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield from [name for name in (f"{base}.{alias.name}", base) if name in SOURCES][:1]


IMPORTS = {
    module: set(imported_modules(path.read_text(), ".".join(path.relative_to(ROOT).parent.parts))) - {PACKAGE}
    for module, path in SOURCES.items()
    if module not in (PACKAGE, f"{PACKAGE}.__main__")
}


@pytest.mark.parametrize(
    "line",
    [
        "import fairrec_cli.api",
        "from fairrec_cli import api",
        "from .. import api",
        "def late():\n from ..api import x",
    ],
)
def test_every_form_of_import_is_seen(line):
    assert list(imported_modules(line, "fairrec_cli.data")) == ["fairrec_cli.api"]


def test_imports_point_down_only():
    layer = {module: module.split(".")[1] for module in IMPORTS}
    wrong = [
        (module, other)
        for module, others in IMPORTS.items()
        for other in others
        if layer[other] != layer[module] and LEVELS[layer[other]] >= LEVELS[layer[module]]
    ]
    assert wrong == []


def test_imports_form_no_circle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(IMPORTS)


def test_only_the_commands_name_flags():
    below = {module: path for module, path in SOURCES.items() if not module.startswith(f"{PACKAGE}.cli")}
    flag = re.compile(r"(?<![\w-])--[a-z][\w-]+")
    named = {module: flag.findall(path.read_text()) for module, path in below.items()}
    assert {module: flags for module, flags in named.items() if flags} == {}


def nodes_of(kind):
    return [
        node for path in SOURCES.values() for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, kind)
    ]


def repeated(names):
    return sorted(name for name, count in Counter(names).items() if count > 1)


def test_no_two_public_classes_share_a_name():
    assert repeated(node.name for node in nodes_of(ast.ClassDef) if not node.name.startswith("_")) == []


def test_each_notice_is_worded_in_one_place():
    calls = [node for node in nodes_of(ast.Call) if re.search(r"notices\.(warn|note)\b", ast.unparse(node.func))]
    codes = [call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)]
    assert "short-lists" in codes and repeated(codes) == []
    assert [code for code in codes if not re.fullmatch("[a-z]+(-[a-z]+)*", code)] == []


def test_help_loads_no_heavy_library():
    code = "import sys; from fairrec_cli.cli.main import fairrec as f; f(['run', '-h'], standalone_mode=False)"
    shown = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True)
    assert not {"numpy", "numba", "pandas", "pyarrow", "rich", "scipy", "matplotlib"} & set(shown.split())
