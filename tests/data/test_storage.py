"""Nothing stored is lost, formats stay readable, and limits hold."""

import errno
import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.data.migrations import FORMATS, upgrade
from fairrec_cli.runtime import limits
from tests.samples import COMMAND, FIXTURES, read_text_table, run_process, write_example_files, write_zip

WRITERS = [
    "prepare ratings.csv --sensitive genre --name own --replace",
    "run --method shared --epochs 2",
    "rank --method greedy --lists out.csv",
    "train --method ldt --epochs 3 --output model",
    "predict model ratings.csv --output out.csv",
    "adjust ratings.csv --sensitive gender --method ldt --output out.csv",
    "report --output out.csv",
]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and resource limits")


def stored_files():
    return {
        path: path.read_bytes()
        for path in Path().rglob("*")
        if path.is_file() and path.suffix not in (".part", ".lock")
    }


@pytest.fixture
def stored(fairrec, prepared):
    for line in ("run --method shared --epochs 2", "train --method shared --output model", "report --output out.csv"):
        fairrec(line)
    return stored_files()


@pytest.mark.parametrize("line", WRITERS)
@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_full_disk_or_ctrl_c_during_a_write_changes_nothing(fairrec, stored, monkeypatch, line, failure):
    def fail(_):
        raise failure

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        assert ("No space" if isinstance(failure, OSError) else "Interrupted") in fairrec.error(line)
    assert stored_files() == stored and not list(Path().rglob("*.part"))
    fairrec(line)


@linux_only
@pytest.mark.parametrize("line", WRITERS)
def test_a_kill_during_a_write_loses_nothing(fairrec, stored, line):
    code = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9); from fairrec_cli.cli.main import main; main()"
    assert subprocess.run([sys.executable, "-c", code, *line.split()], check=False).returncode == -9
    assert stored_files() == stored
    fairrec(line)
    assert "damaged" not in fairrec("report").stderr


def test_other_data_replaces_a_task_only_when_that_is_asked_for(fairrec, prepared):
    before = fr.load_task("own").summary()
    prepared[::-1].to_csv("again.csv", index=False)
    fairrec("prepare again.csv --sensitive gender --name own")
    fairrec("prepare ratings.csv --sensitive genre --name other")
    line = "prepare ratings.csv --sensitive genre --name own"
    assert "--replace" in fairrec.error(line)
    assert fr.load_task("own").summary() == before and Path("datasets/last-prepared.txt").read_text() == "other"
    fairrec(f"{line} --replace")
    assert fr.load_task("own").summary()["sensitive"] == "genre"


def test_a_damaged_task_can_be_made_again_but_one_of_a_newer_format_is_kept(fairrec, prepared, monkeypatch):
    line = "prepare ratings.csv --sensitive genre --name own"
    Path("datasets/own.npz").write_bytes(b"PK")
    with monkeypatch.context() as patch:
        patch.setitem(FORMATS, "task", 99)
        fairrec(line)
    assert "format 99" in fairrec.error(line)


def test_of_two_processes_that_prepare_other_data_under_one_name_one_is_refused(prepared):
    """Each waits for the other to be ready, and then writes slowly, so that without a lock both would get through."""
    code = (
        "import os, sys, time, fairrec_cli as fr; fr.prepare('ratings.csv', 'gender'); print(flush=True); input();"
        "os.fsync = lambda _: time.sleep(0.2); fr.prepare('ratings.csv', sys.argv[1], name='new', workspace='.')"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    processes = {name: subprocess.Popen([sys.executable, "-c", code, name], **pipes) for name in ("gender", "genre")}
    for process in processes.values():
        process.stdout.readline()
    for process in processes.values():
        os.write(process.stdin.fileno(), b"\n")
    refused = {name: b"replace=True" in process.communicate()[1] for name, process in processes.items()}
    assert sorted(refused.values()) == [False, True] and not refused[fr.load_task("new").summary()["sensitive"]]


def test_two_commands_share_a_workspace(fairrec, prepared):
    lines = [
        "run own --method shared",
        "run own --method shared --method ldt",
        "prepare ratings.csv --sensitive gender --name own",
    ]
    assert [process.wait() for process in [subprocess.Popen(COMMAND + line.split()) for line in lines]] == [0, 0, 0]
    assert sorted(record["method"] for record in fairrec.json("report")) == ["ldt", "shared"]


@linux_only
def test_ctrl_c_stops_long_work_and_keeps_finished_results(fairrec, prepared):
    """The process would run for hours, so ending at all shows that it heard."""
    line = "run --method shared --folds 2 --jobs 1 --epochs 20000 --factors 1" + "".join(
        f" --factors {k}" for k in range(9000, 9050)
    )
    with subprocess.Popen(COMMAND + line.split(), stderr=subprocess.PIPE, text=True) as process:
        try:
            while process.poll() is None and not list(Path("results").glob("*.json")):
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            message = process.communicate(timeout=20)[1]
        finally:
            process.kill()
    assert process.returncode == 1 and "Interrupted" in message and "Traceback" not in message
    assert [record["params"]["factors"] for record in fairrec.json("report")] == [1]


@pytest.mark.parametrize("name", ["../../outside", "/absolute", "a/b", "..", "CON:", "寿司", "Own"])
def test_a_tasks_name_never_becomes_a_path(fairrec, prepared, name):
    fairrec(f"prepare ratings.csv --sensitive genre --name '{name}' --workspace deep/space")
    assert fairrec.json("run --method shared --epochs 1 --workspace deep/space")[0]["task"] == name
    made = {path.parent for path in Path("deep").rglob("*") if path.is_file()}
    assert made == {Path("deep/space/datasets"), Path("deep/space/results")}


def test_the_workspace_is_the_flag_or_else_the_environment(fairrec, monkeypatch):
    monkeypatch.setenv("FAIRREC_WORKSPACE", "env")
    for line in ("prepare synthetic", "prepare synthetic --workspace after", "--workspace before prepare synthetic"):
        fairrec(line)
    assert sorted(path.parts[0] for path in Path().rglob("synthetic.npz")) == ["after", "before", "env"]


def test_format_1_opens_whole(fairrec):
    """These files were written by the first release. They must never be regenerated."""
    shutil.copytree(FIXTURES / "format-1", ".", dirs_exist_ok=True)
    source = pd.read_csv("ratings.csv").rename(columns={"gender": "group"})
    pd.testing.assert_frame_equal(fr.load_task("tiny").ratings(), source, check_like=True, check_dtype=False)
    written = [json.loads(path.read_text()) for path in sorted(Path("results").glob("*.json"))]
    for old, new in zip(written, fairrec.json("report"), strict=True):
        assert all(new[key] == value for key, value in old.items() if value is not None)
    assert "block-ascent" in fairrec("report --format html").stdout
    assert fr.load_task("tiny").summary()["fingerprint"] == fr.load_model("ldt.npz").summary()["fingerprint"]
    for method in ("ldt", "quantile"):
        fairrec(f"predict {method}.npz pairs.csv --output now.csv")
        pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv(f"{method}.csv"), rtol=1e-5)
        assert fairrec.json(f"rank --model {method}.npz --positions 2")[0]["users"] == source.user.nunique()
    fairrec("run --method shared --predictions folds.csv")
    assert read_text_table("folds.csv").fold.tolist() == read_text_table("folds-seed-0.csv").fold.tolist()


def test_an_old_records_counts_of_unmatched_ids_become_warnings(fairrec):
    shutil.copytree(FIXTURES / "format-2" / "results", "results")
    path = next(Path("results").glob("evaluate-*"))
    record = json.loads(path.read_text())
    record["unmatched"] |= {"items_outside_catalogue": 4321, "held_out_users_left_out": 8765}
    path.write_text(json.dumps(record))
    assert all(count in fairrec("report").stdout for count in ("4,321", "8,765"))


def without_new_keys(new, old):
    if isinstance(old, dict):
        return {key: without_new_keys(new[key], value) for key, value in old.items()}
    return new


def test_the_second_releases_records_open_whole_and_a_repeat_replaces_them(fairrec):
    shutil.copytree(FIXTURES / "format-2" / "results", "results")
    written = [json.loads(path.read_text()) for path in sorted(Path("results").iterdir())]
    opened = fairrec.json("report")
    assert [without_new_keys(new, old) for old, new in zip(written, opened, strict=True)] == written
    (solved,) = (record for record in opened if record["method"] == "block-ascent")
    assert [notice["text"] for notice in solved["notices"]] == solved["cautions"] != []
    write_example_files()
    for command in {record["command"] for record in written}:
        # That release's `rank` solved for a policy, and had another curve by default.
        fairrec(command.removeprefix("fairrec ").replace("--lists lists.csv", "--exposure inverse --policy policy.csv"))
    repeated = fairrec.json("report")
    assert [record["format"] for record in repeated] == [FORMATS["record"]] * len(written)
    assert [record.get("problem") for record in repeated] == [record.get("problem") for record in opened]


@pytest.mark.parametrize(
    ("start", "flaw"), [("evaluate", {"short_lists": 7}), ("rank-relevance-block", {"converged": False})]
)
def test_a_flaw_in_an_earlier_record_becomes_a_notice(start, flaw):
    (path,) = (FIXTURES / "format-2" / "results").glob(f"{start}*")
    clean, flawed = (upgrade("record", json.loads(path.read_text()) | change, {}, path)[0] for change in ({}, flaw))
    assert len(flawed["notices"]) == len(clean["notices"]) + 1


def test_a_model_of_format_1_is_saved_again_in_todays_format_and_predicts_the_same():
    old, pairs = fr.load_model(FIXTURES / "format-1" / "ldt.npz"), FIXTURES / "format-1" / "pairs.csv"
    old.save("model")
    with np.load("model") as archive:
        assert json.loads(archive["header"].tobytes())["format"] == FORMATS["model"]
    pd.testing.assert_frame_equal(fr.load_model("model").predict(pairs), old.predict(pairs), check_exact=True)


@pytest.mark.parametrize(("kind", "current"), FORMATS.items())
def test_todays_format_is_left_as_it_is_and_a_newer_one_is_refused(kind, current):
    assert upgrade(kind, {"format": current, "seed": 3}, {}, Path("kept.json")) == ({"format": current, "seed": 3}, {})
    with pytest.raises(fr.FairrecError, match=f"kept.json has format {current + 1}"):
        upgrade(kind, {"format": current + 1}, {}, Path("kept.json"))


def test_a_file_of_another_kind_is_called_what_it_is(fairrec, stored):
    assert "holds a task" in fairrec.error("predict datasets/own.npz ratings.csv")
    assert "holds a model" in fairrec.error("rerank model ratings.csv --lists lists.csv")


@pytest.mark.parametrize(("path", "line"), [("datasets/own.npz", "run own"), ("model", "predict model ratings.csv")])
def test_a_newer_or_damaged_file_is_refused_by_name(fairrec, stored, path, line):
    with np.load(path) as archive:
        arrays = dict(archive)

    def rewritten(**changes):
        with Path(path).open("wb") as file:
            np.savez(file, **arrays | changes)
        return fairrec.error(line)

    newer = json.dumps(json.loads(arrays["header"].tobytes()) | {"format": 3}).encode()
    assert f"{path} has format 3" in rewritten(header=np.frombuffer(newer, np.uint8))
    assert "damaged" in rewritten(user=np.full(900, 10**6), users_0=np.zeros((1, 8), np.float32))
    assert "damaged" in rewritten(header=np.array([print], object))
    Path(path).write_bytes(stored[Path(path)][:500])
    assert "damaged" in fairrec.error(line)


@pytest.mark.parametrize("damage", ["", "{", "[]", '{"format": 1, "kind": "run"}', '{"format": 7}'])
def test_a_damaged_record_is_named_and_the_rest_are_shown(fairrec, stored, damage):
    Path("results/bad.json").write_text(damage)
    result = fairrec("report")
    assert "bad.json" in result.stderr and "shared" in result.stdout
    assert ("format 7" in result.stderr) == ("7" in damage)


@linux_only
@pytest.mark.parametrize(
    ("line", "limit"),
    [
        ("prepare groups.csv --sensitive g", "limit of 100"),
        ("audit groups.csv --sensitive g", "limit of 100"),
        ("adjust groups.csv --sensitive g --method ldt --output o.csv", "limit of 100"),
        ("prepare long.csv --sensitive g", "limit of 1,000"),
        ("rank --relevance long.csv", "limit of 1,000"),
        ("prepare ml1m --sensitive year --from huge.zip", "limit of 20 GB"),
        ("prepare huge.zip --sensitive g", "limit of 20 GB"),
        ("prepare synthetic --users 100000000 --items 100000", "GB of memory"),
        ("run --factors 10000000", "GB of memory"),
        ("train --method shared --factors 10000000 --output m", "GB of memory"),
        ("rank --market --users 10000000", "GB of memory"),
        ("rank --market --users 3000 --items 1000 --positions 500 --method sinkhorn", "--method block-ascent"),
        ("rank --market --users 3000 --items 1000 --method exposure-fair", "limit of 2,000,000"),
    ],
)
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(line, limit):
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    Path("groups.csv").write_text("user,item,rating,g\n" + "".join(f"{k},1,1,{k}\n" for k in range(101)))
    Path("long.csv").write_text(f"user,item,rating,g\n{'u' * 1001},1,1,a\n2,1,1,b\n")
    # Six members, each of which says that it unpacks to 4 GB.
    entries = write_zip("huge.zip", {f"{k}.csv": "" for k in range(6)}).read_bytes().split(b"PK\x01\x02")
    entries[1:] = [entry[:20] + struct.pack("<I", 4 * 10**9) + entry[24:] for entry in entries[1:]]
    Path("huge.zip").write_bytes(b"PK\x01\x02".join(entries))
    result = run_process(*line.split(), preexec_fn=cap)
    assert result.returncode == 1 and limit in result.stderr, result.stderr


def test_a_stream_is_cut_off_at_the_limit(fairrec, prepared, monkeypatch):
    prepared.to_csv("r.csv.gz", index=False)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    assert "unpacks to more than the limit" in fairrec.error("prepare r.csv.gz --sensitive gender")
