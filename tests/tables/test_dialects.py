"""Encodings, quotes and the fixed layouts of the field: any text comes through as it was."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from fairrec_cli import FairrecError
from fairrec_cli.tables import delimited, unpack
from fairrec_cli.tables.columns import Layout
from fairrec_cli.tables.reading import read_batches, read_table
from tests.samples import read_text_table

ROLES = ("user", "item", "score")


def cells(content, name="t.csv", roles=ROLES, **layout):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(name, Layout(**layout), roles).data.to_pydict()


AWKWARD = st.sampled_from([*",;\t|\"'\\\n\r #~`\0\x1b", "::", '\\"', ', "', "Ä", "é", "寿", "user", "007", "NA", "1,5"])
TEXT = st.lists(AWKWARD | st.characters(exclude_categories=["Cs"]), max_size=6).map("".join)
ID = TEXT.filter(lambda text: text.strip().strip("\x1c\x1d\x1e\x1f"))
ROWS = st.lists(st.tuples(ID, ID, TEXT), min_size=4, max_size=8)


def read_output(path):
    if path.suffix == ".jsonl":
        return pd.DataFrame(map(json.loads, path.read_bytes().splitlines()))
    if path.suffix in (".csv", ".tsv"):
        with path.open(newline="", encoding="utf-8") as file:
            header, *rows = csv.reader(file, delimiter="," if path.suffix == ".csv" else "\t")
        return pd.DataFrame(rows, columns=header)
    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_feather(path)


def write_rows(rows, separator):
    with Path("in.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(["user", "item", "note", "score", "g"])
        writer.writerows([*row, index + 0.5, "FM"[index % 2]] for index, row in enumerate(rows))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".feather", ".jsonl"])
@settings(max_examples=10, phases=[Phase.explicit, Phase.generate])
@given(ROWS, st.sampled_from(",;\t|"))
@example([("c:\\", '"\\"b\\""', "'a'")] * 4, ",")
def test_any_ids_and_text_come_through_adjust_unchanged(fairrec, suffix, rows, separator):
    write_rows(rows, separator)
    fairrec(f"adjust in.csv --sensitive g --method ldt --item-column item --output out{suffix}")
    written = read_output(Path(f"out{suffix}"))[["user", "item", "note"]]
    assert list(written.itertuples(index=False, name=None)) == rows


@settings(max_examples=80, phases=[Phase.generate])
@given(st.lists(st.tuples(TEXT, TEXT, TEXT), min_size=1, max_size=6), st.sampled_from(",;\t|"))
def test_whatever_pythons_writer_quotes_is_read_back(rows, separator):
    write_rows(rows, separator)
    table = read_table("in.csv", Layout(item_column="item"), ROLES)
    assert list(zip(*(column.to_pylist() for column in table.data.columns[:3]), strict=True)) == rows


def test_utf8_that_is_also_windows_1252_stays_as_it_is(cases):
    table = read_table("umlauts.csv", Layout(), ROLES)
    assert table.data["item"].to_pylist() == read_text_table("umlauts.csv", encoding="utf-8").item.tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_an_accent_far_into_a_file_is_decoded(noticed, encoding):
    content = "user,item,score\n" + "a,plain,1\n" * 30_000 + "a,Café €,2"
    assert cells(content.encode(encoding))["item"][-1] == "Café €"
    assert ("encoding-guessed" in noticed()) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("content", "items"),
    [
        ("7;x;3,5\n8;y;4,5\n", ["x", "y"]),
        ("7;Rock,'n',Roll;3\n8;y;4\n", ["Rock,'n',Roll", "y"]),
        ('7,"a;b;c;d",3\n8,"a;b;c;d",4\n', ["a;b;c;d"] * 2),
        ("7,A|B|C|D,3\n" * 12 + "8,A,4\n", ["A|B|C|D"] * 12 + ["A"]),
        ('7::12", black::3\n8::y::4\n', ['12", black', "y"]),
        ('7,"12\\", black",3\n8,y,4\n', ['12", black', "y"]),
        ('item\na b\n"c;d"\n', ["a b", "c;d"]),
    ],
)
def test_marks_within_the_values_do_not_pass_for_the_separator(content, items):
    assert cells(content)["item"] == items


def test_a_separator_that_cannot_be_told_is_asked_for():
    content = "7;x;3,5\n8;y;4\n9;z;4;5,5,5\n"
    with pytest.raises(FairrecError, match="`separator`"):
        cells(content)
    with pytest.raises(FairrecError, match="line 3: 4 fields"):
        cells(content, separator=";")


@pytest.mark.parametrize(
    ("name", "item"), [("backslash.csv", 'The "Big" One'), ("backslash-comma.csv", 'Say "yes, please"')]
)
def test_sparks_quotes_are_read(fairrec, cases, name, item):
    fairrec(f"adjust {name} --sensitive gender --method ldt --output out.csv")
    assert read_text_table("out.csv").item[0] == item


@pytest.mark.parametrize(
    ("separator", "fields", "items"),
    [
        (",", ["AC\\DC", '"12\\" \\\\ b"'], ["AC\\DC", '12" \\ b']),
        (",", ["\\\\host", '"\\"b\\""'], ["\\\\host", '"b"']),
        (" , ", ['"a, b"', '"c"" ,d"'], ["a, b", 'c" ,d']),
        (" , ", ['"a\n b"', '"c"'], ["a\n b", "c"]),
        ("\t", ['"a" ', '12" vinyl'], ["a", '12" vinyl']),
        (",", ['"a, b" ', '12" vinyl'], ["a, b", '12" vinyl']),
        (",", [' 12" vinyl', '"a\n b"'], [' 12" vinyl', "a\n b"]),
        (",", ['"c:\\"', '"{""t"": ""\\""x\\""""}"'], ["c:\\", '{"t": "\\"x\\""}']),
        (",", ["'tis'", '12" vinyl'], ["'tis'", '12" vinyl']),
        (",", ['"Big" One', '"a, b"'], ['"Big" One', "a, b"]),
        (", ", ['"a, b"', '"c, ""d"""'], ["a, b", 'c, "d"']),
        ("\t", ['"Big" One', '"Open'], ['"Big" One', '"Open']),
        ("::", ['"Big" One', "a, b: c"], ['"Big" One', "a, b: c"]),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 500])
def test_quotes_are_read_as_their_writer_meant_wherever_they_first_come(separator, fields, items, plain_rows):
    rows = [ROLES, *[("u", "x", "1")] * plain_rows, *(("u", field, "1") for field in fields)]
    assert cells("".join(separator.join(row) + "\n" for row in rows))["item"][-2:] == items


def test_a_backslash_escapes_only_within_quotes():
    assert cells('user,item,score\n\\\\host,"\\"a\\\\",1\n') == {"user": ["\\\\host"], "item": ['"a\\'], "score": ["1"]}


def test_an_open_quote_swallows_no_rows_wherever_the_text_is_scanned(monkeypatch):
    for size in range(1, 12):
        monkeypatch.setattr(delimited, "_BYTES_SCANNED_AT_ONCE", size)
        with pytest.raises(FairrecError, match="line 3: a quote"):
            cells('"user","item"\n"a","x"\nb,"y\nc,"z"\nd,"w\n')


def test_a_long_quoted_field_is_read_up_to_the_stated_limit():
    limit = csv.field_size_limit()

    def table(length):
        return f'user,item,score,note\na,x,1,"{"word, " * (length // 6)}\n"\nb,x,good,\n'

    assert len(cells(table(1_900_000))["note"][0]) > 1_899_000
    with pytest.raises(FairrecError, match="line 4, column 'score'"):
        read_table("t.csv", Layout(), ROLES).numbers(2)
    with pytest.raises(FairrecError, match="line 2: the row is past the limit of 2 MB"):
        cells(table(4_100_000))
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("name", ["typed.inter", "r-table.txt", "numbered-header.csv"])
def test_what_recbole_r_and_pandas_write_is_prepared(fairrec, cases, name):
    summary = fairrec.json(f"prepare {name} --sensitive popularity")
    assert (summary["ratings"], summary["users"], summary["items"]) == (16, 4, 4)


def test_rs_row_numbers_need_no_quotes():
    assert cells("user item score\n1 7 8 3\n2 7 9 4\n")["item"] == ["8", "9"]


def test_a_row_longer_than_its_header_is_not_taken_for_one_of_rs():
    with pytest.raises(FairrecError, match="line 2: 4 fields"):
        cells("user,item,score\n1,7,3,5\n2,7,4,5\n")


@pytest.mark.parametrize("name", ["run.trec", "run.txt", "run"])
@pytest.mark.parametrize("space", [" ", "\t", " \t  "])
def test_a_trec_run_splits_on_any_white_space(noticed, name, space):
    run = 'user Q0 a|1 1 0.5 x\r\n\n  q::2 Q0 "b,c 2 0.25 x \n'.replace(" ", space)
    expected = {"user": ["user", "q::2"], "item": ["a|1", '"b,c'], "rank": ["1", "2"], "score": ["0.5", "0.25"]}
    assert cells(run, name) == expected | {"run": ["x", "x"]}
    assert set(noticed()) == (set() if name == "run.trec" else {"read-as-trec"})


def test_a_short_line_of_a_trec_run_is_named():
    with pytest.raises(FairrecError, match="line 3: 5 fields"):
        cells("1 Q0 a 1 0.5 x\n\n1 Q0 b 2 0.4\n", "run.txt")
    with pytest.raises(FairrecError, match="not a TREC run"):
        cells("1 a 1\n", "run.trec")


def test_qrels_are_known_only_where_grades_are_wanted():
    qrels = "1 0 5 1\n2 0 4 0\n"
    assert cells(qrels, "q.txt", ("user", "item", "grade")) == {
        "user": ["1", "2"],
        "item": ["5", "4"],
        "grade": ["1", "0"],
    }
    assert cells(qrels, "q.txt")["item"] == ["0", "0"]


STREAMED = {
    "quotes": "A title\r\nuser,item,score\r\n" + "".join(f'u{k},"é\r\n""{k}""",{k}\r\n\r\n' for k in range(60)),
    "backslashes": "user,item,score\n" + "".join(f'u{k},"é\n\\"{k}\\"",{k}\n' for k in range(60)),
    "old line ends": "user,item,score\r" + "".join(f"u{k},é,{k}\r" for k in range(60)),
    "colons": "".join(f"{k}::é{k}::{k}\n" for k in range(99)),
    "run": "".join(f"u{k} Q0  é{k} 1 {k} x\n" for k in range(60)),
}


@pytest.mark.parametrize("kind", STREAMED)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_batches_hold_the_same_rows_and_lines_wherever_they_are_cut(monkeypatch, kind, encoding):
    Path("t.txt").write_bytes(STREAMED[kind].encode(encoding))
    whole = read_table("t.txt", Layout(), ROLES)
    for size in range(200, 215):
        monkeypatch.setattr(unpack, "_BLOCK_BYTES", size)
        batches = list(read_batches("t.txt", Layout(), ROLES))
        assert len(batches) > 2
        assert [row for batch in batches for row in batch.data.to_pylist()] == whole.data.to_pylist()
        assert batches[-1].where(len(batches[-1]) - 1) == whole.where(len(whole) - 1)
