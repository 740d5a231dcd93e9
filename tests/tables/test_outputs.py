"""Outputs destroy nothing, go where they are pointed, and keep their columns' types."""

import datetime
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fairrec_cli as fr
from fairrec_cli.tables.files import atomic_write, hidden_folder, require_outputs, write_text
from tests.samples import FIXTURES, ROOT, read_text_table

ADJUST = "adjust {} --sensitive gender --method ldt --output {}"


def test_scores_get_decimal_points_and_no_other_column_is_rewritten(fairrec):
    rows = ["user;score;price;note;gender", "1,0;1,5;0,99;1,2;F", "2,0;2,5;3;a,b;M", "3;3,5;;;F", "4;4;1,25;;M"]
    Path("in.csv").write_text("\n".join(rows))
    fairrec(ADJUST.format("in.csv", "out.csv"))
    written = read_text_table("out.csv")
    assert written.iloc[0, :4].tolist() == ["1,0", "1.5", "0,99", "1,2"] and written.adjusted.astype(float).any()


def test_scores_and_ratings_are_numbers_in_parquet_and_ids_stay_text(fairrec, cases):
    fairrec(ADJUST.format("other-score-name.csv", "out.parquet"))
    schema = pq.read_schema("out.parquet")
    assert [name for name in schema.names if schema.field(name).type == pa.float64()] == [
        "rating",
        "predicted_score",
        "adjusted",
    ]
    assert schema.field("user").type == schema.field("item").type == pa.string()


def test_lists_structs_and_times_are_written_in_every_format(fairrec):
    when = datetime.datetime(2020, 1, 2, 3, 4, 5)
    row = {"user": "a", "item": "x", "tags": ["é", "b"], "about": {"n": 1, "at": when}, "at": when, "gap": when - when}
    pq.write_table(pa.Table.from_pylist([row]), "pairs.parquet")
    line = f"predict {FIXTURES / 'format-1' / 'ldt.npz'} pairs.parquet"
    for suffix in ("csv", "jsonl", "parquet"):
        fairrec(f"{line} --output out.{suffix}")
    as_json = row | {"about": {"n": 1, "at": when.isoformat()}, "at": when.isoformat(), "gap": "0:00:00"}
    for written in fairrec.json(line)[0], json.loads(Path("out.jsonl").read_text()):
        assert {key: written[key] for key in row} == as_json
    text = read_text_table("out.csv").iloc[0]
    assert (json.loads(text["tags"]), json.loads(text["about"]), pd.Timestamp(text["at"])) == (
        row["tags"],
        as_json["about"],
        when,
    )
    assert pq.read_table("out.parquet", columns=list(row)).to_pylist() == [row]


def test_an_input_is_known_under_any_of_its_names():
    Path("folder").mkdir()
    Path("in.csv").touch()
    Path("soft.csv").symlink_to("in.csv")
    Path("hard.csv").hardlink_to("in.csv")
    for name in "folder/../in.csv", "soft.csv", "hard.csv", Path("in.csv").resolve():
        with pytest.raises(fr.FairrecError, match="would destroy the input"):
            require_outputs([None, name], [pd.DataFrame(), "in.csv"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (ADJUST.format("ratings.csv", "other.csv") + " --fit-on other.csv", "the input"),
        (ADJUST.format("ratings.csv", "out.csv") + " --save ratings.csv", "the input"),
        (ADJUST.format("ratings.csv", "out.csv") + " --save out.csv", "Two outputs"),
        (ADJUST.format("ratings.csv", "out.csv") + " --save datasets/own.npz", "task"),
        (ADJUST.format("parts.parquet", "parts.parquet/out.parquet"), "part of the input"),
        (ADJUST.format("-", "out.csv") + " --fit-on -", "Only one table"),
        ("train own --method shared --output datasets/own.npz", "task"),
        ("report --format markdown --output datasets/own.npz", "would destroy"),
        ("predict model.csv ratings.csv --output model.csv", "the input"),
        ("rank --relevance ratings.csv --lists ratings.csv", "the input"),
        ("rank --relevance ratings.csv --evaluate other.csv --lists other.csv", "the input"),
        ("rank --relevance ratings.csv --lists out.csv --policy out.csv", "Two outputs"),
        ("rerank model.csv ratings.csv --lists ratings.csv", "the input"),
        ("rerank model.csv ratings.csv --lists out.csv --save ratings.csv", "the input"),
    ],
)
def test_no_command_writes_over_an_input_a_task_or_another_output(fairrec, prepared, cases, line, cause):
    prepared.to_csv("other.csv", index=False)
    Path("model.csv").write_bytes((FIXTURES / "format-1" / "ldt.npz").read_bytes())
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert cause in fairrec.error(line, 2)
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_the_library_does_not_save_over_a_task(prepared):
    with pytest.raises(fr.FairrecError, match="task"):
        fr.load_model(FIXTURES / "format-1" / "ldt.npz").save("datasets/own.npz")


def test_a_column_may_be_added_to_the_input_itself(fairrec, cases):
    before = read_text_table("other-score-name.csv")
    fairrec(ADJUST.format("other-score-name.csv", "other-score-name.csv"))
    assert read_text_table("other-score-name.csv").drop(columns="adjusted").equals(before)


def test_a_link_is_followed_and_the_mode_is_kept(fairrec, cases):
    Path("real.csv").touch(0o600)
    Path("link.csv").symlink_to("real.csv")
    fairrec(ADJUST.format("scores.jsonl", "link.csv"))
    assert Path("link.csv").is_symlink() and len(read_text_table("real.csv")) == 18
    assert Path("real.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["pipe", "pipe.parquet"])
def test_a_pipe_is_written_through(fairrec, cases, name):
    os.mkfifo(name)
    received = []
    reader = threading.Thread(target=lambda: received.append(Path(name).read_bytes()), daemon=True)
    reader.start()
    fairrec(ADJUST.format("scores.jsonl", name))
    reader.join(10)
    read = pd.read_parquet if "." in name else pd.read_csv
    assert Path(name).is_fifo() and len(read(pa.BufferReader(received[0]))) == 18


@pytest.mark.parametrize(
    "line",
    [
        ADJUST.format("ratings.csv", "{}"),
        f"predict {FIXTURES / 'format-1' / 'ldt.npz'} ratings.csv --output {{}}",
        "run own --method baseline --epochs 1 --predictions {}",
        "rank --relevance ratings.csv --method max-relevance --lists {}",
    ],
)
def test_a_dash_gets_the_table_and_nothing_else(fairrec, prepared, line):
    fairrec(line.format("out.csv"))
    assert fairrec(line.format("-")).stdout == Path("out.csv").read_text()
    assert "--json" in fairrec.error(line.format("-") + " --json", 2)


def test_sigterm_during_a_write_leaves_the_old_file_and_no_draft():
    write_text(Path("out.csv"), "old")
    script = (
        "import pathlib, signal, sys\nfrom fairrec_cli.tables.files import atomic_write\n"
        "with atomic_write(pathlib.Path(sys.argv[1])) as file:\n"
        "    file.write(b'new'); signal.raise_signal(signal.SIGTERM)"
    )
    done = subprocess.run([sys.executable, "-c", script, Path("out.csv").resolve()], cwd=ROOT)
    assert done.returncode == -signal.SIGTERM and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out.csv", "old")]


@pytest.mark.parametrize("failures", [1, 100])
def test_a_scratch_folder_that_threads_keep_filling_is_cleared_in_the_end(monkeypatch, failures):
    tries, remove = itertools.count(), shutil.rmtree
    with monkeypatch.context() as patch, hidden_folder(Path()) as folder:
        patch.setattr(shutil, "rmtree", lambda *where, **how: next(tries) < failures or remove(*where, **how))
    assert folder.exists() == (failures > 1)
    write_text(Path("out.csv"), "later")
    assert list(Path().iterdir()) == [Path("out.csv")]


def test_a_later_write_clears_the_draft_of_a_killed_writer_and_of_no_other():
    script = (
        "import pathlib, sys\nfrom fairrec_cli.tables.files import atomic_write\n"
        "with atomic_write(pathlib.Path(sys.argv[1])) as file:\n"
        "    print(flush=True); input()"
    )
    command, pipe = [sys.executable, "-c", script, Path("theirs.csv").resolve()], subprocess.PIPE
    Path(".notes.part").touch()
    with subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe) as writer, atomic_write(Path("ours.csv")):
        writer.stdout.readline()
        write_text(Path("out.csv"), "first")
        assert len(list(Path().glob(".*.part"))) == 3
        writer.kill()
        writer.wait()
        write_text(Path("out.csv"), "second")
    assert sorted(path.name for path in Path().iterdir()) == [".notes.part", "ours.csv", "out.csv"]
