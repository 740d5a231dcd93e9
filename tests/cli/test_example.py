"""The worked example runs as a user would meet it: installed from a wheel or from git, and outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.samples import ROOT

PIP = [
    sys.executable,
    "-m",
    "pip",
    "install",
    "--quiet",
    "--no-deps",
    "--no-index",
    "--no-build-isolation",
    "--no-compile",
]


def wheel():
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()], cwd=ROOT, check=True)
    return str(next(Path().glob("*.whl")))


def git_address():
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_address])
def test_the_shop_example_runs_from_an_installed_copy(source):
    site = Path("site").resolve()
    subprocess.run([*PIP, "--target", site, source()], check=True)
    # Compiled kernels are named after their sources, so the checkout's are as good here, and save compiling again.
    for compiled in (ROOT / "fairrec_cli").rglob("*.nb[ic]"):
        copy = site / compiled.relative_to(ROOT)
        if copy.parent.parent.is_dir():
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(compiled, copy)
    shutil.copy(ROOT / "examples" / "shop.py", ".")
    program = "import fairrec_cli, shop; print(fairrec_cli.__file__); raise SystemExit(shop.main())"
    printed = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": str(site)}, text=True
    )
    assert printed.startswith(str(site)) and printed.count(" met.") == 4
    assert "<img" in Path("report.html").read_text() and Path("ranker.npz").exists()
