"""The example service, started as its docstring says, with two workers on loopback."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import requests

import fairrec_cli as fr
from tests.samples import ROOT
from tests.streams import SELLER_OF, gini, seller_totals, solved, stream


@pytest.fixture
def service():
    rules = json.dumps({"each_list": [{"per": "seller", "at_most": 2}]})
    solved(policy=None, users=60, rules=rules).ranker().save("ranker.npz")
    command = re.search("gunicorn --.*", (ROOT / "examples" / "service.py").read_text())[0]
    with socket.create_server(("127.0.0.1", 0)) as listener, requests.Session() as session:
        command = command.replace("127.0.0.1:8000", f"fd://{listener.fileno()}").replace("$PWD", str(Path.cwd()))
        environment = os.environ | {"PYTHONPATH": str(ROOT), "SECONDS_PER_SAVE": "0.1", "HOME": str(Path.cwd())}
        arguments = [sys.executable, "-m", *shlex.split(command)]
        with subprocess.Popen(arguments, cwd=ROOT, env=environment, pass_fds=[listener.fileno()]) as server:
            address, session.trust_env = f"http://127.0.0.1:{listener.getsockname()[1]}", False
            try:
                yield (
                    server,
                    lambda method, path, **body: session.request(method, address + path, json=body, timeout=60),
                )
            finally:
                server.terminate()


def test_two_workers_count_every_list_that_was_shown_in_one_file(service):
    (server, call), served, lists, workers = service, [], [], set()
    assert len(call("GET", "/wanted?count=3").json()["items"]) == 3
    assert call("POST", "/rank", items=[1, 1], scores=[0.1, 0.2]).status_code == 400
    for items, scores, group in stream(20_000, seed=1):
        pins = {"2": int(items[0])}
        listed = call("POST", "/rank", items=items.tolist(), scores=scores.tolist(), pins=pins).json()["items"]
        assert listed[1] == items[0] and np.bincount(SELLER_OF[listed]).max() <= 2
        workers.add(call("POST", "/shown", items=listed[:4]).json()["worker"])
        served.append((items, scores, group)), lists.append(listed[:4])
        if len(workers) == 2 and len(lists) >= 200:
            break
    assert len(workers) == 2 and 0 < call("GET", "/report").json()["requests"] <= len(lists)
    server.terminate()
    assert server.wait(60) == 0
    report = fr.load_ranker("ranker.npz").report()
    assert report["requests"] == len(lists)
    assert report["provider_gini"] == pytest.approx(gini(seller_totals(served, lists).sum(axis=0)))
