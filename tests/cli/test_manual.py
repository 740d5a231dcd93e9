"""Every command and example in the README, the docs and `--help` runs, on invented data."""

import re
import shlex
import shutil
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest

import fairrec_cli
from fairrec_cli.cli.main import fairrec as program
from fairrec_cli.measure.rule_file import read_rules
from fairrec_cli.tables.columns import Layout
from tests.papers.documents import write_arff
from tests.samples import ROOT, larger_movielens_files, write_example_files, write_zip

PAGES = {path.name: path for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]}
PAGES |= {folder: ROOT / folder / "README.md" for folder in ("examples", "tests")}


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)


def commands(code):
    return [shlex.split(line, comments=True) for line in code.splitlines()]


@pytest.fixture(autouse=True)
def example_files(server, quick_experiments):
    write_example_files()
    shutil.copytree(ROOT / "examples" / "study", "examples/study")
    Path("data").mkdir()
    write_zip("data/ml-1m.zip", larger_movielens_files())
    write_arff("data/delicious.arff")


@pytest.mark.parametrize("page", [page for page in PAGES if page != "large.md"])
def test_a_pages_examples_run_in_order(fairrec, page):
    """A target of make, which CI runs, only has to exist."""
    fairrec("prepare ratings.csv --sensitive gender --name sushi-age")
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
            if "def rerank(" in code:
                Path("mine.py").write_text(code)
        elif language == "toml" and "[[method]]" in code:
            Path("study.toml").write_text(code)
        elif language == "toml":
            rules = read_rules(tomllib.loads(code), Layout())
            assert len([*rules.each_list, *rules.overall, *rules.pins]) == code.count("[[")
        else:
            for tool, *arguments in commands(code):
                if tool == "fairrec":
                    fairrec(shlex.join(arguments))
                elif tool == "make":
                    subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True)
                elif tool == "python":
                    assert arguments == ["examples/shop.py"], "which test_example.py runs"
                else:
                    assert tool in ("source", "pip")


def test_a_cluster_starts_as_the_manual_says(fairrec, prepared, monkeypatch):
    monkeypatch.setattr("fairrec_cli.runtime.cluster._PATIENCE_SECONDS", 60)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    ((_, code),) = blocks("large.md")
    scheduler, worker, run = commands(code.replace("10.0.0.1", "127.0.0.1").replace("8786", str(port)))
    with ExitStack() as stack:
        for arguments in [*scheduler, f"--port={port}"], [*worker, "--no-nanny"]:
            private = ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-m", *arguments, *private])).kill)
        assert len(fairrec.json(shlex.join(run[1:]))) == 7


@pytest.mark.parametrize("command", ["", *program.commands])
def test_each_help_has_an_example_that_runs(fairrec, command):
    fairrec("prepare ratings.csv --sensitive gender")
    fairrec("train --method shared --output model.npz")
    if command == "study":
        Path("study.toml").write_text('relevance = "relevance.csv"\n[[method]]\nuse = "mmr"')
    if command in ("rerank", "report"):
        fairrec("rank --relevance relevance.csv --ranker ranker.npz")
    example = re.search(r"Example:\n +fairrec (.*)", fairrec(f"{command} --help").stdout)[1]
    assert example.startswith(command)
    fairrec(example)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", PAGES[page].read_text()):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_librarys_page_names_all_that_is_public():
    table = PAGES["library.md"].read_text().split("\n## ")[0]
    assert all(re.search(rf"`{name}[`(]", table) for name in fairrec_cli.__all__)
