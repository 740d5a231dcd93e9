import json
import os
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from fairrec_cli.cli.main import fairrec as program
from fairrec_cli.core.pool import Threads
from tests.samples import ratings_frame

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


class Fairrec:
    """Runs a command line in this process, and checks its exit code."""

    def __call__(self, line, code=0):
        result = CliRunner().invoke(program, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == code, result.output
        assert "unexpectedly" not in result.stderr, result.stderr
        return result

    def json(self, line):
        return json.loads(self(f"{line} --json").stdout, parse_constant=pytest.fail)

    def error(self, line, code=1):
        message = self(line, code).stderr
        assert message.count("Error:") == 1
        return message


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("FAIRREC_WORKSPACE", "FAIRREC_DEBUG"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def fairrec():
    return Fairrec()


@pytest.fixture
def pool():
    with Threads(2) as threads:
        yield threads


@pytest.fixture
def prepared(fairrec):
    """The sample ratings, saved as ratings.csv and prepared as the task `own`."""
    frame = ratings_frame()
    frame.to_csv("ratings.csv", index=False)
    fairrec("prepare ratings.csv --sensitive gender --name own")
    return frame


@pytest.fixture(scope="session")
def real_data(pytestconfig):
    if not (folder := os.environ.get("FAIRREC_TEST_DATA")):
        pytest.skip("FAIRREC_TEST_DATA does not name a folder with the real data sets")
    return Path(pytestconfig.invocation_params.dir, folder)
