"""Formats besides delimited text, standard input, and tables in memory."""

import datetime
import gzip
import io
import json
import subprocess
import sys
import uuid
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fairrec_cli as fr
from fairrec_cli.tables.columns import Layout
from fairrec_cli.tables.reading import read_batches, read_table
from tests.samples import COMMAND, FIXTURES, ROOT

ROLES = ("user", "item", "score")
KS = pytest.approx(1 / 9)


def scores():
    return pd.read_json(FIXTURES / "cases" / "scores.jsonl", lines=True, precise_float=True)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)


def titled_workbook(frame, path):
    rows = [["Scores by user"], [], *([None, *row] for row in [frame.columns, *frame.to_numpy().tolist()])]
    workbook(path, Notes=[["Exported today"]], Data=rows)


def arrow_stream(frame, path):
    table = pa.table(frame)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table)


def zstd(frame, path):
    with pa.output_stream(path, compression="zstd") as stream:
        stream.write(frame.to_csv().encode())


WRITERS = {
    "parts.parquet": None,
    "scores.jsonl": None,
    "scores.xlsx": None,
    "partitioned": lambda frame, path: frame.to_parquet(path, partition_cols=["gender", "user"]),
    "x.parquet.gzip": lambda frame, path: frame.to_parquet(path, compression="gzip"),
    "x.parquet.gz": lambda frame, path: Path(path).write_bytes(gzip.compress(frame.to_parquet())),
    "delta.parquet": lambda frame, path: frame.to_parquet(
        path, use_dictionary=False, column_encoding={"gender": "DELTA_BYTE_ARRAY"}, row_group_size=5
    ),
    "indexed.parquet": lambda frame, path: frame.set_index(["user", "item"]).to_parquet(path),
    "x.feather": pd.DataFrame.to_feather,
    "polars.ipc": lambda frame, path: pl.from_pandas(frame).cast({"gender": pl.Categorical}).write_ipc(path),
    "stream.arrow": arrow_stream,
    "x.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "array.json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "x.csv.zst": zstd,
    "titled.xlsx": titled_workbook,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_rows_to_every_job(fairrec, cases, name):
    if WRITERS[name]:
        WRITERS[name](scores(), name)
    assert fairrec.json(f"audit {name} --sensitive gender")["ks"] == KS
    assert fairrec.json(f"prepare {name} --sensitive gender")["mean"] == pytest.approx(scores().score.mean())
    assert sum(map(len, read_batches(name, Layout(), ROLES))) == 18


@pytest.mark.parametrize("name", ["nan-score.csv", "scores.jsonl", "scores.xlsx", "x.parquet.gz", "x.feather"])
def test_a_dash_is_standard_input_in_any_format(cases, monkeypatch, name):
    if WRITERS.get(name):
        WRITERS[name](scores(), name)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(name).read_bytes())))
    assert read_table(Path("-"), Layout(), ROLES).data.equals(read_table(name, Layout(), ROLES).data)


def test_a_table_flows_through_a_pipeline(cases):
    line = ["adjust", "-", "--sensitive", "gender", "--method", "ldt", "--output", "-"]
    done = subprocess.run([*COMMAND, *line], input=scores().to_csv(index=False).encode(), capture_output=True, cwd=ROOT)
    assert pd.read_csv(io.BytesIO(done.stdout)).adjusted.tolist() == fr.adjust(scores(), "gender", "ldt").tolist()


def test_a_partitions_ids_stay_text_and_no_parts_column_is_lost():
    for folder, part in ("user=007", {"score": [1]}), ("user=a%2Fb", {"score": [2.5], "note": ["x"]}):
        Path("t", folder).mkdir(parents=True)
        pq.write_table(pa.table(part), f"t/{folder}/part-0.parquet")
    expected = {"score": [1, 2.5], "user": ["007", "a/b"], "note": [None, "x"]}
    assert read_table("t", Layout(), ROLES).data.to_pydict() == expected


def test_a_column_with_text_in_one_part_is_text_and_a_null_partition_is_empty():
    for folder, user in ("_g=__HIVE_DEFAULT_PARTITION__", 7), ("_g=F", "x"):
        Path("t", folder).mkdir(parents=True)
        pq.write_table(pa.table({"user": [user]}), f"t/{folder}/0.parquet")
    assert read_table("t", Layout(), ROLES).data.to_pydict() == {"user": ["x", "7"], "_g": ["F", None]}


def test_the_sheet_that_was_chosen_is_named(noticed):
    titled_workbook(scores(), "t.xlsx")
    read_table("t.xlsx", Layout(), ROLES)
    assert "'Data'" in noticed()["sheet-chosen"].text


@pytest.mark.parametrize("header", [True, False])
def test_sparks_folder_of_text_files_is_one_table(header):
    Path("t").mkdir()
    for name, rows in ("part-9.csv", slice(7)), ("part-10.csv", slice(7, None)), ("part-11.csv", slice(0)):
        scores()[rows].to_csv(Path("t", name), index=False, header=header)
    table = read_table("t", Layout(), ROLES)
    assert (table.numbers(table.need("score")).tolist(), table.has_header) == (scores().score.tolist(), header)


@pytest.mark.parametrize(
    "name", ["00000000000{}.csv", "export-00000000000{}.csv", "{}.part", "00000{}_0", "{}.parquet"]
)
def test_parts_are_read_under_each_tools_names_and_empty_ones_are_passed_over(name):
    Path("t").mkdir()
    halves = [scores()[:7], scores()[7:], scores()[:0]]
    contents = [half.to_parquet() if "parquet" in name else half.to_csv().encode() for half in halves]
    for number, content in enumerate(contents if "parquet" in name else [b"", *contents, b"\n", gzip.compress(b"")]):
        Path("t", name.format(number)).write_bytes(content)
    assert fr.audit("t", "gender")["ks"] == KS


@pytest.mark.parametrize("name", ["_temporary/0/part-1.parquet", "part-1.parquet"])
def test_a_folder_that_its_job_did_not_finish_is_refused(fairrec, name):
    Path("t", name).parent.mkdir(parents=True)
    Path("t", name).touch()
    scores().to_parquet("t/part-0.parquet")
    assert "unfinished" in fairrec.error("audit t --sensitive gender")
    Path("t/_SUCCESS").touch()
    fairrec("audit t --sensitive gender", code=0 if "_temporary" in name else 1)


def test_the_data_of_a_table_with_a_log_is_refused_too(fairrec):
    Path("t/metadata").mkdir(parents=True)
    Path("t/metadata/v1.metadata.json").touch()
    scores().to_parquet("t/data", partition_cols=["gender"])
    assert "Iceberg" in fairrec.error("audit t/data --sensitive gender")


@pytest.mark.parametrize("name", ["t.parquet", "t.feather", None])
def test_an_index_of_which_pandas_stores_only_the_ends_is_read(name):
    table = pa.table(pd.DataFrame({"score": np.ones(5)}, pd.RangeIndex(0, 10, 2, name="user")))
    pq.write_table(table, "t.parquet", row_group_size=2)
    with pa.ipc.new_file("t.feather", table.schema) as writer:
        writer.write_table(table, 2)
    assert read_table(name or table, Layout(), ROLES).data["user"].to_pylist() == [0, 2, 4, 6, 8]


def test_sparks_last_date_comes_back_unchanged():
    last = datetime.datetime(9999, 12, 31)
    table = pa.table(scores()).append_column("until", pa.repeat(last, 18))
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    fr.adjust("t.parquet", "gender", "ldt", output="out.parquet")
    assert set(pq.read_table("out.parquet")["until"].to_pylist()) == {last}


def test_any_objects_in_a_dataframe_can_be_written_back():
    fr.adjust(scores().assign(empty=[{}] * 18, mixed=[(1, "a")] * 18), "gender", "ldt", output="out.parquet")
    assert pd.read_parquet("out.parquet").loc[0, ["empty", "mixed"]].tolist() == ["{}", '[1, "a"]']


def test_polars_lists_of_text_survive_the_skipping_of_rows():
    frame = pl.from_pandas(scores()).with_columns(tags=["a", "b"], about=pl.struct("gender"))
    gap = frame[:1].with_columns(score=None)
    assert fr.audit(pl.concat([frame, gap], how="vertical_relaxed"), "gender", skip_missing=True)["ks"] == KS


@pytest.mark.parametrize("name", ["t", "t/0.parquet"])
def test_long_texts_are_loaded_only_to_be_written_back(name):
    Path("t").mkdir()
    frame = scores().assign(review=[f"{row}" * 100_000 for row in range(18)]).iloc[:, ::-1]
    frame.to_parquet("t/0.parquet")
    assert read_table(name, Layout(), ROLES).data.nbytes < 10_000
    assert read_table(name, Layout(), ROLES, ["review"]).data.nbytes > 1_800_000
    fr.adjust(name, "gender", "ldt", output="out.parquet")
    assert pd.read_parquet("out.parquet").drop(columns="adjusted").equals(frame)


def test_a_merged_cell_is_named_as_the_cause(fairrec):
    scores().set_index(["user", "item"]).to_excel("t.xlsx")
    assert "merged cell" in fairrec.error("prepare t.xlsx --sensitive gender")


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("_delta_log/0.json", "Delta table"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
        ("_spark_metadata/0", "Spark stream"),
        ("notes.csv", "is not Parquet"),
    ],
)
def test_a_folder_with_more_than_parquet_is_refused(fairrec, cases, extra, cause):
    Path("parts.parquet", extra).parent.mkdir(exist_ok=True)
    Path("parts.parquet", extra).write_text("{}")
    assert cause in fairrec.error("audit parts.parquet --sensitive gender")


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (pa.array([Decimal(0), Decimal(10)], pa.decimal128(38, 9)), ["0", "10"]),
        (pa.array([Decimal("1.5"), Decimal(10**20)], pa.decimal128(38, 9)), ["1.5", "100000000000000000000"]),
        (pa.array([uuid.UUID(int=5).bytes], pa.uuid()), [str(uuid.UUID(int=5))]),
        (pa.array([uuid.UUID(int=5).bytes], pa.binary(16)), [str(uuid.UUID(int=5))]),
        (pa.array([b"a", b"\xff\x00"]), ["a", "ff00"]),
    ],
)
def test_ids_of_any_type_have_their_usual_text(ids, expected):
    pq.write_table(pa.table({"user": ids}), "t.parquet")
    assert read_table("t.parquet", Layout(), ()).ids(0).names == expected


def test_json_keeps_dates_as_text_and_large_ids_apart():
    rows = [{"user": 2**64 + 1, "item": "2020-01-01"}, {"user": 2**64 + 2, "item": 7, "score": 1}]
    Path("t.jsonl").write_text("\n\n".join(map(json.dumps, rows)))
    expected = {"user": [str(2**64 + 1), str(2**64 + 2)], "item": ["2020-01-01", "7"], "score": [None, 1]}
    assert read_table("t.jsonl", Layout(), ROLES).data.to_pydict() == expected


def test_a_workbook_gives_its_rows_numbers_and_is_refused_with_two_tables(fairrec):
    rows = [ROLES, [1.0, datetime.datetime(2020, 1, 2), 1], [], ["007", "x", "#DIV/0!"]]
    workbook("t.xlsx", A=rows)
    table = read_table("t.xlsx", Layout(), ROLES)
    assert (table.ids(0).names, table.ids(1).names, table.where(1)) == (
        ["1", "007"],
        ["x", "2020-01-02"],
        "t.xlsx, line 4",
    )
    workbook("t.xlsx", A=rows, B=rows)
    assert "sheets 'A' and 'B'" in fairrec.error("audit t.xlsx --sensitive item")


@pytest.mark.parametrize(
    "name", ["x.parquet.gzip", "x.parquet.gz", "x.feather", "titled.xlsx", "x.jsonl.gz", "array.json"]
)
def test_a_file_that_is_cut_short_is_named(fairrec, name):
    WRITERS[name](scores(), name)
    Path(name).write_bytes(Path(name).read_bytes()[:-20])
    assert name in fairrec.error(f"audit {name} --sensitive gender")


IN_MEMORY = {
    "index": lambda frame: frame.set_index(["user", "item"]),
    "index and column": lambda frame: frame.set_index("user", drop=False),
    "bands": lambda frame: frame.assign(gender=pd.cut(frame.user % 2, [-1, 0, 1])),
    "periods": lambda frame: frame.assign(gender=pd.PeriodIndex(np.where(frame.user % 2, "2020", "2021"), freq="Y")),
    "unused columns": lambda frame: frame.assign(s=pd.arrays.SparseArray(frame.user), c=1j, o=[[1]] * 18),
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "polars": lambda frame: pl.from_pandas(frame).cast({"user": pl.String, "gender": pl.Categorical}),
}


@pytest.mark.parametrize("kind", IN_MEMORY)
def test_tables_in_memory_are_read_as_they_are_held(kind):
    result = fr.audit(IN_MEMORY[kind](scores()), "gender")
    names = {"bands": ["(-1, 0]", "(0, 1]"], "periods": ["2020", "2021"]}.get(kind, ["F", "M"])
    assert (result["ks"], result["unit"], sorted(group["group"] for group in result["groups"])) == (KS, "user", names)


def repeated_text(rows=60_000):
    column = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), ["x" * 500_000])
    return pa.table({"user": column, "score": np.ones(rows)})


def sheet_with(cell, rows, path):
    """A workbook whose every row has one given cell, and whose one shared text is long."""
    workbook("seed.xlsx", A=[["user", "score"]])
    body = "".join(f'<row r="{row}">{cell.format(row)}</row>' for row in rows)
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    shared = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/>'
    space = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    with zipfile.ZipFile("seed.xlsx") as seed, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", f'<sst xmlns="{space}"><si><t>{"x" * 200_000}</t></si></sst>')
        for name in seed.namelist():
            content = seed.read(name).decode().replace("</Types>", f"{shared}</Types>")
            archive.writestr(name, content.replace("</row></sheetData>", f"</row>{body}</sheetData>"))


def many_rows(path):
    part = pa.table({"user": pa.nulls(10**7, pa.int64())})
    with pq.ParquetWriter(path, part.schema) as writer:
        for _ in range(4):
            writer.write_table(part, 10**7)


SWELLING = {
    "text.parquet": lambda path: pq.write_table(repeated_text(), path, store_schema=False),
    "rows.parquet": many_rows,
    "text.feather": lambda path: arrow_stream(repeated_text(), path),
    "rows.feather": lambda path: pl.DataFrame({"user": np.zeros(2 * 10**7)}).write_ipc(path, compression="zstd"),
    "keys.jsonl": lambda path: Path(path).write_text("".join(f'{{"k{k}":1}}\n' for k in range(60_000))),
    "spaces.jsonl.gz": lambda path: Path(path).write_bytes(gzip.compress(b" " * 10**7) * 300),
    "far.xlsx": lambda path: sheet_with('<c r="XFD{}"><v>1</v></c>', [10**9], path),
    "shared.xlsx": lambda path: sheet_with('<c r="A{}" t="s"><v>0</v></c>', range(2, 20_000), path),
}
UNDER_A_CAP = """
import resource, sys
import psutil, pyarrow.parquet, openpyxl, pandas
from fairrec_cli import FairrecError
from fairrec_cli.runtime import limits
from fairrec_cli.tables.columns import Layout
from fairrec_cli.tables.reading import read_table
limits.MAX_UNPACKED_BYTES = 10**8
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2 * 10**9,) * 2)
for name in sys.argv[1:]:
    try:
        read_table(name, Layout(), ("user", "score"))
    except FairrecError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_a_small_file_that_swells_past_the_limit_is_refused_under_a_cap_on_memory_and_time():
    for name, write in SWELLING.items():
        write(name)
    paths = [str(Path(name).resolve()) for name in SWELLING]
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, *paths], capture_output=True, text=True, timeout=60, cwd=ROOT
    )
    assert done.returncode == 0, done.stderr
    assert [line.split()[0] for line in done.stdout.splitlines() if "limit" in line] == paths
