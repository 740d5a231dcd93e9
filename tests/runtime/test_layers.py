import ast
import subprocess
import sys
import time

import numpy as np
import pytest

from fairrec_cli.runtime import progress
from fairrec_cli.runtime.hashing import scramble
from fairrec_cli.runtime.pool import Threads
from tests.samples import ROOT

LEVELS = {"cli": 5, "reporting": 4, "experiments": 3, "rating": 2, "ranking": 2, "data": 1, "core": 0}


@pytest.mark.parametrize("layer", LEVELS)
def test_imports_point_down_only(layer):
    for path in (ROOT / "fairrec_cli" / layer).rglob("*.py"):
        depth = len(path.relative_to(ROOT / "fairrec_cli").parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == depth and node.module:
                assert LEVELS[node.module.split(".")[0]] < LEVELS[layer], path


def test_help_loads_no_heavy_library():
    code = "import sys; from fairrec_cli.cli.main import fairrec as f; f(['run', '-h'], standalone_mode=False)"
    shown = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True)
    assert not {"numpy", "numba", "pandas", "pyarrow", "rich", "scipy", "matplotlib"} & set(shown.split())


def test_scramble_is_splitmix64():
    """The generator's first output for the seed 0."""
    assert scramble(np.array([0x9E3779B97F4A7C15], np.uint64))[0] == 0xE220A8397B1DCDAF


def test_a_failure_stops_the_other_threads():
    ended = []

    def work(_, job):
        if job == "fail":
            time.sleep(0.05)
            raise ValueError(job)
        try:
            for _ in range(3000):
                progress.advance()
                time.sleep(0.01)
        except progress.CancelledError:
            ended.append(job)

    with pytest.raises(ValueError, match="fail"), Threads(2) as pool:
        list(pool.map(work, None, ["slow", "fail"]))
    pool._executor.shutdown()
    assert ended == ["slow"]
