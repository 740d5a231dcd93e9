import hashlib
import json
import os
import shlex
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import dask
import distributed
import pytest
from click.testing import CliRunner
from distributed.exceptions import WorkerStartTimeoutError
from hypothesis import HealthCheck, settings

from fairrec_cli.cli.main import fairrec as program
from fairrec_cli.papers import reproduce
from fairrec_cli.papers.datasets import DATA_SETS, delicious
from fairrec_cli.papers.published import MARKET_SIZE
from fairrec_cli.report.charts import Chart
from fairrec_cli.runtime import notices
from fairrec_cli.runtime.pool import Threads
from tests.samples import larger_movielens_files, ratings_frame, write_zip

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


class Fairrec:
    """Runs a command line in this process, and checks its exit code."""

    def __call__(self, line, code=0):
        """The result's `notices` has those that were given, by their codes."""
        with notices.collecting() as given:
            result = CliRunner().invoke(program, shlex.split(line), catch_exceptions=False)
        result.notices = {notice.code: notice for notice in given}
        assert result.exit_code == code, result.output
        assert "unexpectedly" not in result.stderr, result.stderr
        return result

    def json(self, line):
        return json.loads(self(f"{line} --json").stdout, parse_constant=pytest.fail)

    def error(self, line, code=1):
        message = self(line, code).stderr
        assert message.count("Error:") == 1
        return message


@pytest.fixture(scope="module")
def shared_cluster():
    """Starting a worker takes seconds, so the tests share them, and one that is killed is replaced by a fork."""
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60}
    config = {"distributed.worker.multiprocessing-method": "forkserver", "distributed.worker.profile.enabled": False}
    with (
        dask.config.set(config),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def cluster(shared_cluster):
    """A worker that an earlier test killed is started again. Now and then Dask does not do so, and one is added."""
    try:
        shared_cluster.wait_for_workers(2, timeout=15)
    except WorkerStartTimeoutError:
        shared_cluster.cluster.scale(len(shared_cluster.cluster.worker_spec) + 1)
        shared_cluster.wait_for_workers(2, timeout=60)
    return shared_cluster


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("FAIRREC_WORKSPACE", "FAIRREC_DEBUG"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def no_real_addresses(monkeypatch):
    for name, data_set in list(DATA_SETS.items()):
        monkeypatch.setitem(DATA_SETS, name, replace(data_set, urls=()))
    monkeypatch.setattr(delicious, "DOWNLOAD", replace(delicious.DOWNLOAD, urls=()))


@pytest.fixture
def server(monkeypatch):
    """A loopback server with an invented MovieLens, which stands in for the official addresses."""
    archive, asked = write_zip("served.zip", larger_movielens_files()).read_bytes(), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = {"/html": b"<html>Sorry</html>", "/altered": archive[:-1] + b"x"}.get(self.path, archive)
            self.send_response(404 if self.path == "/missing" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:50] if self.path == "/short" else body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{httpd.server_port}"
        served = {"urls": (f"{address}/missing", f"{address}/mirror"), "sha256": hashlib.sha256(archive).hexdigest()}
        monkeypatch.setitem(DATA_SETS, "ml1m", replace(DATA_SETS["ml1m"], **served))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield address, asked, httpd
        httpd.shutdown()


@pytest.fixture
def quick_experiments(monkeypatch):
    """Small markets, and blank figures, which the tests of reports draw in earnest."""
    monkeypatch.setitem(MARKET_SIZE, "users", 30)
    monkeypatch.setitem(MARKET_SIZE, "items", 20)
    monkeypatch.setattr(reproduce, "_SIZES", (12, 24))
    monkeypatch.setattr(reproduce, "FIXED_SIZE", 12)
    monkeypatch.setattr(Chart, "render", lambda chart, kind: b"")


@pytest.fixture
def fairrec():
    return Fairrec()


@pytest.fixture
def noticed(caplog):
    """Call it for the notices that the library has logged since the last call, by their codes."""
    caplog.set_level("INFO", "fairrec")

    def since_last_call():
        given = {record.notice.code: record.notice for record in caplog.records if hasattr(record, "notice")}
        caplog.clear()
        return given

    return since_last_call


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
