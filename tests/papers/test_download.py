"""Downloads from a loopback server that is busy, or whose certificate is not trusted."""

import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import trustme

RATINGS = b"1\t1\t3\n1\t2\t4\n2\t1\t5\n"


@contextmanager
def serving(answers, certificate=None):
    """Yield the address of a server that gives these statuses in turn."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(answers.pop(0))
            self.end_headers()
            self.wfile.write(RATINGS)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            certificate.configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}/ratings.txt"
        server.shutdown()


@pytest.fixture(autouse=True)
def direct_and_without_waiting(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("urllib3.Retry.sleep", lambda *_: None)


def test_a_busy_server_is_asked_again(fairrec):
    with serving([503, 200]) as address:
        assert fairrec.json(f"prepare flixster --url {address}")["ratings"] == 3


@pytest.mark.parametrize("answers", [[503] * 4, [404]])
def test_a_lasting_fault_is_named(fairrec, answers):
    left = list(answers)
    with serving(left) as address:
        assert f"answered {answers[0]}" in fairrec.error(f"prepare flixster --url {address}")
    assert not left and not list(Path("datasets").iterdir())


def test_a_bad_certificate_is_named(fairrec):
    with serving([200], trustme.CA().issue_cert("127.0.0.1")) as address:
        assert "unable to get local issuer" in fairrec.error(f"prepare flixster --url {address}")
