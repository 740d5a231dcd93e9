"""Ids match where they can mean only one thing, never merge, and come back as they were given."""

import csv
import datetime
import json
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fairrec_cli as fr
from fairrec_cli.data.ids import places, union
from fairrec_cli.tables.columns import Layout
from fairrec_cli.tables.reading import read_table
from fairrec_cli.tables.writing import TABLE_SUFFIXES

# From a small whole number: a value, the type that holds it, and its text where that is not Python's.
TYPES = {
    "int64": (lambda n: -(2**63) + n, pa.int64(), str),
    "uint64": (lambda n: 2**64 - 1 - n, pa.uint64(), str),
    "decimal": (lambda n: Decimal(10**19 + n), pa.decimal128(38, 0), str),
    "numeric": (lambda n: Decimal(10**18 + n), pa.decimal128(38, 9), str),
    "float64": (lambda n: 2.0**52 + n, pa.float64(), "{:.0f}".format),
    "float32": (lambda n: 2.0**23 + n, pa.float32(), "{:.0f}".format),
    "text": (lambda n: f'00{n}.0,e\u0301\xa0"寿', pa.string(), str),
    "categories": (lambda n: f"{n}.0", pa.dictionary(pa.int8(), pa.string()), str),
    "bytes": (lambda n: b"b%d" % n, pa.binary(), bytes.decode),
    "uuid": (lambda n: uuid.UUID(int=n).bytes, pa.uuid(), lambda raw: str(uuid.UUID(bytes=raw))),
    "old uuid": (lambda n: uuid.UUID(int=n).bytes, pa.binary(16), lambda raw: str(uuid.UUID(bytes=raw))),
    "date": (lambda n: datetime.date.fromordinal(730_000 + n), pa.date32(), str),
}


def rows_in(path):
    """Read a file that was written, without the project's reader."""
    if path.suffix in (".parquet", ".feather"):
        return (pq.read_table(path) if path.suffix == ".parquet" else pa.ipc.open_file(path).read_all()).to_pylist()
    lines = path.read_text(encoding="utf-8").splitlines()
    if path.suffix == ".jsonl":
        return [json.loads(line, parse_float=lambda text: text.removesuffix(".0")) for line in lines]
    return list(csv.DictReader(lines, delimiter="," if path.suffix == ".csv" else "\t"))


@pytest.mark.parametrize("kind", TYPES)
def test_ids_of_any_type_come_back_as_given_in_every_format(fairrec, kind):
    rng, (make, arrow_type, text) = np.random.default_rng(list(TYPES).index(kind)), TYPES[kind]
    users, items = ([make(int(n)) for n in rng.choice(99, count, replace=False)] for count in (4, 2))
    columns = {"user": [user for user in users for _ in items], "item": items * 4}
    table = pa.table({name: pa.array(ids, arrow_type) for name, ids in columns.items()})
    pq.write_table(table.append_column("score", [rng.random(8)]).append_column("g", [list("FFMM" * 2)]), "t.parquet")
    texts = [(text(user), text(item)) for user, item in zip(*columns.values(), strict=True)]
    for path in (Path(f"out{suffix}") for suffix in TABLE_SUFFIXES):
        fr.adjust("t.parquet", "g", "ldt", output=path)
        if path.suffix in (".parquet", ".feather"):
            assert [{name: row[name] for name in columns} for row in rows_in(path)] == table.to_pylist()
        else:
            assert [(str(row["user"]), str(row["item"])) for row in rows_in(path)] == texts
    path = Path(f"lists{TABLE_SUFFIXES[list(TYPES).index(kind) % len(TABLE_SUFFIXES)]}")  # all get the same text
    fairrec(f"rank --relevance t.parquet --method max-relevance --positions 2 --lists {path} --quiet --json")
    assert sorted((row["user"], row["item"]) for row in rows_in(path)) == sorted(texts)


@pytest.mark.parametrize(
    "ids",
    [
        np.float64([1, 2**53 + 1]),
        np.float32([1, 2**24 + 1]),
        pd.Categorical([1.0, 2.0**60]),
        pd.Series([1.0, 2.0**60], dtype=object),
        ["1", "1.23457E+18"],
        ["1", "1.2345678901234568e+18"],
    ],
)
def test_ids_that_were_rounded_are_refused(ids):
    with pytest.raises(fr.FairrecError, match=r"row 2.*as text"):
        read_table({"user": ids}, Layout(), ()).ids(0)


def test_a_long_number_in_a_workbook_is_an_id_only_as_text():
    pd.DataFrame({"user": [10**15 - 1, 10**15 + 1], "item": ["1", str(10**18 + 1)]}).to_excel("t.xlsx", index=False)
    table = read_table("t.xlsx", Layout(), ("user", "item"))
    assert table.ids(1).names == ["1", str(10**18 + 1)]
    with pytest.raises(fr.FairrecError, match=r"line 3.*as text"):
        table.ids(0)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_decimals_in_a_dataframe_are_as_from_a_file(dtype):
    ids = pd.Series([Decimal("1.000000000"), Decimal("1E+20")], dtype=dtype)
    assert read_table({"user": ids}, Layout(), ()).ids(0).names == ["1", str(10**20)]


@pytest.mark.parametrize("write", [pd.DataFrame.to_excel, pd.DataFrame.to_csv])
def test_a_spreadsheets_error_is_missing(fairrec, write):
    name = "t.xlsx" if write is pd.DataFrame.to_excel else "t.csv"
    write(pd.DataFrame({"user": [*"abc"], "item": ["x", "#REF!", "x"], "score": 1, "g": ["F", "M", "#VALUE!"]}), name)
    assert "line 4" in fairrec.error(f"audit {name} --sensitive g")
    assert "line 3" in fairrec.error(f"rank --relevance {name}")
    table = read_table(name, Layout(), ("user", "item"))
    assert table.filled(table.column("g"), np.arange(3)).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("one", "other"), [("7", "7.0"), ("7", "7,0"), ("a b", "a\xa0b"), ("café", "cafe\u0301"), ("O'1", "O\u2019\uff11")]
)
def test_two_spellings_of_an_id_match_between_tables(one, other):
    for listed, held in (one, other), (other, one):
        lists = {"user": [listed, listed, "u"], "item": ["x", listed, "x"], "rank": [1, 2, 1]}
        (record,) = fr.evaluate(lists, held_out={"user": [held, "u"], "item": [held, "x"]})
        assert (record["users"], record["ndcg"]) == (2, pytest.approx((1 + 1 / np.log2(3)) / 2))
        scores = {"user": ["u", "u"], "item": [listed, "x"], "score": [0.2, 0.1]}
        assert fr.rank(scores, exclude={"item": [held]}, positions=1).lists().item.tolist() == ["x"]
    assert union([["a", "b"], [one], [other]]) == sorted(["a", "b", one], key=lambda name: (len(name), name))


def test_ids_that_differ_never_match():
    assert places(["007", "7.5", "1.10", "10.000", "A", "²"], ["7", "1.1", "10", "a", "2"]).tolist() == [-1] * 6
    assert places(["7.0", "7", "8"], ["7", "7.0"]).tolist() == [1, 0, -1]


@pytest.mark.parametrize(("ids", "among"), [(["7", "7.0"], ["7"]), (["7"], ["7.0", "7.00"])])
def test_a_table_with_both_spellings_is_not_matched_with_one_that_lacks_one(ids, among):
    with pytest.raises(fr.FairrecError, match=r"'7\.0'"):
        places(ids, among)


@pytest.mark.parametrize("odd", ["Cafe\u0301 x", "Café\xa0x"])
def test_ids_of_one_column_that_look_the_same_are_refused(odd):
    with pytest.raises(fr.FairrecError, match="row 2"):
        read_table({"item": ["Café x", odd]}, Layout(), ()).ids(0)
