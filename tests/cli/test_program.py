"""The command as a whole: its version, help, completion and installed wheel."""

import os
import subprocess
import sys
import zipfile
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import pytest
from click.testing import CliRunner

import fairrec_cli
from fairrec_cli.cli.main import fairrec as program
from fairrec_cli.fairness.transforms import TRANSFORMS
from fairrec_cli.measure.impressions import CURVES
from fairrec_cli.papers.datasets import DATA_SETS
from fairrec_cli.papers.methods import RANKING_METHODS
from fairrec_cli.ranking.welfare import WELFARES
from fairrec_cli.rating.methods import METHODS
from tests.samples import ROOT, run_process


def test_the_version_is_the_packages(fairrec):
    assert fairrec("--version").stdout.split()[-1] == version("fairrec")


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("run", METHODS),
        ("train", METHODS),
        ("rank", RANKING_METHODS | CURVES | WELFARES),
        ("adjust", TRANSFORMS),
        ("prepare", DATA_SETS),
    ],
)
def test_help_names_every_choice(fairrec, command, names):
    unwrapped = "".join(fairrec(f"{command} --help").stdout.split())
    assert [name for name in names if name not in unwrapped] == []


def test_ranks_help_leads_with_a_dozen_flags(fairrec):
    first = fairrec("rank --help").stdout.partition("  --relevance FILE")[2].split("\n\n")[0]
    assert first.count("\n  --") == 11 and "--lists" in first and "--encoding" not in first


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("rep", ["report", "reproduce"]),
        ("run --method m", ["mean-matching", "mutual-information"]),
        ("rank --keep-u", ["--keep-utility"]),
    ],
)
def test_the_shell_completes_commands_flags_and_methods(typed, offered):
    asking = {
        "_FAIRREC_COMPLETE": "bash_complete",
        "COMP_WORDS": f"fairrec {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert CliRunner().invoke(program, env=asking).stdout.split() == [f"plain,{word}" for word in offered]


def test_a_flag_that_is_given_twice_takes_its_last_value(fairrec):
    assert fairrec.json("rank --market --users 9 --items 4 --users=8 --method uniform")[0]["users"] == 8


def test_an_unforeseen_failure_is_one_message(monkeypatch):
    monkeypatch.setattr("fairrec_cli.cli.context.workspace", lambda: 1 / 0)
    result = CliRunner().invoke(program, ["report"], catch_exceptions=False)
    assert result.exit_code == 1 and result.stderr.count("\n") == 1 and "FAIRREC_DEBUG=1" in result.stderr


def test_report_stays_the_public_function_once_the_package_of_that_name_is_loaded():
    import_module("fairrec_cli.report.page")
    assert fairrec_cli.report is import_module("fairrec_cli.api.report").report


def test_the_wheel_runs_from_a_folder_that_it_cannot_write_to(tmp_path):
    """Root may write anywhere, so a file stands where each cache folder would go."""
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall("site")
    assert Path("site/fairrec_cli/py.typed").exists() and len(list(Path("site").iterdir())) == 2
    for package in Path("site").rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    places = {"PYTHONPATH": "site", "HOME": "home", "XDG_CACHE_HOME": "home/cache"}
    environment = os.environ | {name: str(tmp_path / place) for name, place in places.items()}
    environment.pop("NUMBA_CACHE_DIR", None)
    result = run_process("run", "--method", "shared", env=environment)
    assert result.returncode == 0 and "synthetic data" in result.stdout, result.stderr
    assert list(Path("home").rglob("*.nbi"))
