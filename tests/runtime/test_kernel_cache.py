"""The cache of compiled kernels, tried on a small package whose kernel calls a function in another file."""

import subprocess
import sys
from pathlib import Path

COMPILED = "from fairrec_cli.runtime.compiled import bare_kernel, helper\n"
PROGRAM = "from shop.outer import outer; print(outer(), sum(outer.stats.cache_hits.values()))"


def write_package(answer):
    Path("shop").mkdir(exist_ok=True)
    Path("shop/__init__.py").touch()
    Path("shop/constants.py").write_text(f"ANSWER = {answer}\n")
    Path("shop/inner.py").write_text(f"{COMPILED}from .constants import ANSWER\n@helper\ndef inner(): return ANSWER\n")
    Path("shop/outer.py").write_text(f"{COMPILED}from .inner import inner\n@bare_kernel\ndef outer(): return inner()\n")


def answer_and_cache_hits():
    return tuple(map(int, subprocess.check_output([sys.executable, "-B", "-c", PROGRAM], text=True).split()))


def test_an_upgrade_takes_effect_and_a_damaged_cache_heals(monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    write_package(1)
    assert [answer_and_cache_hits(), answer_and_cache_hits()] == [(1, 0), (1, 1)]
    files_before = list(Path("shop").rglob("*.nb?"))
    write_package(2)
    assert answer_and_cache_hits() == (2, 0)
    assert len(list(Path("shop").rglob("*.nb?"))) == len(files_before)
    for pattern, length in ("*.nbi", 0), ("*.nbc", 100):
        for path in Path("shop").rglob(pattern):
            path.write_bytes(path.read_bytes()[:length])
        assert answer_and_cache_hits() == (2, 0)
    assert answer_and_cache_hits() == (2, 1)
