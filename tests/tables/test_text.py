"""Tables as people save them, through every command that reads one."""

import bz2
import gzip
import lzma
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairrec_cli import FairrecError
from fairrec_cli.data.pairs import first_repeat
from fairrec_cli.tables.columns import Layout
from fairrec_cli.tables.reading import read_table
from fairrec_cli.tables.writing import write_table
from tests.samples import figures, ratings_frame, read_text_table, write_zip


def as_csv(frame, **options):
    return frame.to_csv(index=False, **options)


def titled(frame):
    return "Ratings by user, exported\n\nsep=,\n" + as_csv(frame)


def with_blank_rows(frame):
    head, first, rest = as_csv(frame).split("\n", 2)
    return f"\n{head}\n\n{first}\n{',' * (frame.shape[1] - 1)}\n  \n{rest}\n,,\n\n"


def renamed(**names):
    return lambda frame: as_csv(frame.rename(columns=names))


SAVED = {
    "semicolons and decimal commas.csv": lambda f: as_csv(f.rename(columns=str.title), sep=";", decimal=","),
    "quoted decimal commas.csv": lambda f: as_csv(f, decimal=","),
    "tabs.tsv": lambda f: as_csv(f, sep="\t"),
    "tabs called csv.csv": lambda f: as_csv(f, sep="\t"),
    "bars.txt": lambda f: as_csv(f, sep="|"),
    "colons.dat": lambda f: as_csv(f, sep="|").replace("|", "::"),
    "spaces after commas.csv": lambda f: as_csv(f).replace(",", ", "),
    "all quoted.csv": lambda f: as_csv(f, quoting=1),
    "crlf.csv": lambda f: as_csv(f, lineterminator="\r\n"),
    "cr.csv": lambda f: as_csv(f, lineterminator="\r"),
    "no last newline.csv": lambda f: as_csv(f).rstrip(),
    "trailing commas.csv": lambda f: as_csv(f).replace("\n", ",\n"),
    "pandas index.csv": lambda f: f.to_csv(),
    "title.csv": titled,
    "blank rows.csv": with_blank_rows,
    "movielens names.csv": renamed(user="userId", item="movieId"),
    "snake names.csv": renamed(user="user_id", item="item_id", rating="score"),
    "capitals.CSV": lambda f: as_csv(f.rename(columns=str.upper)),
    "columns reversed.csv": lambda f: as_csv(f.iloc[:, ::-1]),
    "rows shuffled.csv": lambda f: as_csv(f.sample(frac=1, random_state=0)),
    "line breaks in a note.csv": lambda f: as_csv(f.assign(note='a "b",\nc')),
    "bom.csv": lambda f: as_csv(f).encode("utf-8-sig"),
    "utf-16.txt": lambda f: as_csv(f, sep="\t").encode("utf-16"),
    "windows-1252.csv": lambda f: as_csv(f).encode("cp1252"),
    "packed.csv.gz": lambda f: gzip.compress(as_csv(f).encode()),
    "packed.csv.bz2": lambda f: bz2.compress(as_csv(f).encode()),
    "packed.csv.xz": lambda f: lzma.compress(as_csv(f).encode()),
    "packed.csv.zip": lambda f: write_zip("draft.zip", {"a.csv": as_csv(f), "__MACOSX/._a.csv": ""}).read_bytes(),
    "typed.parquet": lambda f: f.astype({"gender": "category"}).to_parquet(),
}
COMMANDS = {
    "prepare": "prepare '{}' --sensitive gender --name t",
    "audit": "audit '{}' --sensitive gender",
    "adjust": "adjust '{}' --sensitive gender --method ldt --output out.csv",
    "rank": "rank --relevance '{}' --method greedy --positions 2",
    "external": "run own --external '{}' --name mine --score-column rating",
}


def sample():
    frame = ratings_frame(12, 8, 5)[["user", "item", "rating", "gender"]]
    return frame.assign(item=frame.item.replace("i1", "Café €"))


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_file_has_the_rows_of_the_clean_one(name):
    content = SAVED[name](sample())
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    table = read_table(name, Layout(), ("user", "item", "rating"), ["gender"])
    columns = table.ids(table.need("user")), table.ids(table.need("item")), table.labels(table.column("gender"))
    user, item, gender = ([names[code] for code in codes] for codes, names in columns)
    rows = zip(user, item, table.numbers(table.need("rating")), gender, strict=True)
    assert sorted(rows) == sorted(sample().itertuples(index=False, name=None))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_reads_a_spreadsheets_file_as_the_clean_one(fairrec, command):
    def result():
        found = figures(fairrec.json(COMMANDS[command].format("r.csv")))
        return found[0] if isinstance(found, list) else found

    Path("r.csv").write_text(as_csv(sample()))
    fairrec("prepare r.csv --sensitive gender --name own")
    clean = result()
    Path("r.csv").write_bytes(f"Export;;;\r\n\r\n{as_csv(sample(), sep=';', decimal=',')};;;\r\n".encode("cp1252"))
    assert result() == clean


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("cell", "problem"), [("", "empty"), ("good", "'good'"), ("NaN", "'NaN'"), ("inf", "'inf'"), ("3.5.1", "'3.5.1'")]
)
def test_a_bad_number_is_named_with_its_file_line_and_column(fairrec, command, cell, problem):
    if command == "rank" and cell in ("", "NaN"):
        pytest.skip("to rank, that is a pair without a score")
    Path("clean.csv").write_text(as_csv(sample()))
    fairrec("prepare clean.csv --sensitive gender --name own")
    Path("bad.csv").write_text(f'A title\n\nuser,item,rating,gender\n"a\nb",x,1,F\n\nb,x,{cell},M\n')
    message = fairrec.error(COMMANDS[command].format("bad.csv"))
    assert "bad.csv, line 7, column 'rating'" in message and problem in message and "user 'b' and item 'x'" in message


@pytest.mark.parametrize("command", ["prepare", "audit", "adjust"])
@pytest.mark.parametrize("cell", ["", "  ", "nan"])
def test_an_empty_group_is_an_error(fairrec, command, cell):
    Path("bad.csv").write_text(f"user,item,rating,gender\na,x,1,F\nb,x,2,{cell}\nc,x,2,M\n")
    assert "bad.csv, line 3, column 'gender'" in fairrec.error(COMMANDS[command].format("bad.csv"))


@pytest.mark.parametrize("command", ["prepare", "audit", "adjust"])
def test_spellings_of_a_group_are_one_group(fairrec, command):
    Path("one.csv").write_text("user,item,rating,gender\na,x,1,F\nb,x,2,f\nc,x,3, F \n")
    assert "only one group, 'F'" in fairrec.error(COMMANDS[command].format("one.csv"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"user,item,rating,g\n", "no rows"),
        (b"user,item,rating,g\na,x,1,F\nb,x,2\n", "line 3: 3 fields"),
        (b'user,item,rating,g\na,x,1,"F\nb,x,2,M\nc,x,2,M\n', "line 2: a quote"),
        (b"user,item,g\na,x,F\n", "--rating-column"),
        (b"user,item,rating,stars,g\na,x,1,2,F\n", "--rating-column"),
        (b"kunde,artikel,note,g\na,x,1,F\n", "--user-column"),
        (b"user,item,rating,sex\na,x,1,F\n", "no column 'g'"),
        (b'user,item,rating,g\na,x,"1,234",F\nb,x,2,M\n', "--decimal"),
        (b"user;item;rating;g\na;x;1,5;F\nb;x;2.5;M\n", "--decimal"),
        ("user,item,rating,g\na,x,1,F\n".encode("utf-16-le"), "--encoding"),
    ],
)
def test_an_unclear_file_gets_the_cause_and_the_flag(fairrec, content, cause):
    Path("r.csv").write_bytes(content)
    assert cause in fairrec.error("prepare r.csv --sensitive g")
    assert not Path("datasets").exists()


def test_flags_settle_an_unclear_file(fairrec):
    Path("r.csv").write_bytes("客#品#点#g\na#x#1.234,5#女\nb#x#2#男\n".encode("shift-jis"))
    flags = "--encoding shift-jis --separator '#' --decimal , --user-column 客 --item-column 品 --rating-column 点"
    summary = fairrec.json(f"prepare r.csv --sensitive g {flags}")
    assert [(group["group"], group["mean"]) for group in summary["groups"]] == [("女", 1234.5), ("男", 2)]


def test_files_without_a_header_are_read_in_order_with_a_note(fairrec):
    Path("ratings.dat").write_text("11::1::5::0\n12::1::3::0\n12::2::4::0\n")
    Path("users.dat").write_text("11::F::1\n12::M::56\n")
    line = "prepare ratings.dat --user-attributes users.dat --sensitive 2"
    assert "no-header" in fairrec(line).notices and fairrec.json(line)["mean"] == 4
    swapped = fairrec.json("prepare ratings.dat --sensitive 1 --user-column 2 --item-column 1 --rating-column 3")
    assert (swapped["owner"], swapped["mean"]) == ("item", 4)


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["1e3", "+2", ".5", "−3", " 4 "], None, [1000, 2, 0.5, -3, 4]),
        (["1,234.5", "1,000"], None, [1234.5, 1000]),
        (["1.234,5", "1.000"], None, [1234.5, 1000]),
        (["0,125", "1,234"], None, [0.125, 1.234]),
        (["1 234,5", "1,5e-3"], None, [1234.5, 0.0015]),
        (["1,234"], ".", [1234]),
        (["1,234"], ",", [1.234]),
    ],
)
def test_numbers_are_read_as_people_write_them(cells, decimal, expected):
    assert read_table({"score": cells}, Layout(decimal=decimal), ["score"]).numbers(0).tolist() == expected


def test_a_mark_that_contradicts_the_flag_is_refused():
    with pytest.raises(FairrecError, match=r"'3\.5' is not"):
        read_table({"score": ["3.5"]}, Layout(decimal=","), ["score"]).numbers(0)


IDS = st.text(st.characters(min_codepoint=32, exclude_categories=["C", "Z"]) | st.sampled_from(' ,;"\t\n'), min_size=1)
IDS = st.sampled_from(["007", "7", "NA", "null", "1e3"]) | IDS.map(str.strip).filter(bool)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.parquet"])
@given(st.lists(st.tuples(IDS, IDS, st.floats(-1e100, 1e100)), min_size=1))
def test_tables_survive_a_round_trip(name, rows):
    user, item, score = map(list, zip(*rows, strict=True))
    write_table(Path(name), [pa.table({"user": user, "item": item, "score": score})])
    table = read_table(name, Layout(encoding="utf-8"), ("user", "item", "score"))
    assert [np.array(names, object)[codes].tolist() for codes, names in map(table.ids, (0, 1))] == [user, item]
    assert table.numbers(2).tolist() == score


def test_ids_that_look_like_numbers_or_nulls_come_back_unchanged(fairrec):
    pairs = [(user, item) for user in ("007", "7", "8.0", "x") for item in ("NA", "null", "1e3", "1000", "nan")]
    frame = pd.DataFrame(pairs, columns=["user", "item"]).assign(rating=np.arange(20) % 3, g=np.arange(20) // 10)
    frame.to_csv("r.csv", index=False)
    fairrec("prepare r.csv --sensitive g")
    fairrec("run --method shared --predictions run.csv")
    fairrec("train --method shared --output m")
    fairrec("predict m r.csv --output predict.csv")
    fairrec("adjust r.csv --sensitive g --method ldt --output adjust.csv")
    fairrec("rank --relevance r.csv --lists rank.csv")
    for name in ("run.csv", "predict.csv", "adjust.csv", "rank.csv"):
        assert sorted(read_text_table(name)[["user", "item"]].itertuples(index=False, name=None)) == sorted(pairs)


def test_a_table_of_many_chunks_is_read_as_one():
    """Each chunk brings ids that the earlier ones did not have."""
    users = [f"user number {row // 3}" for row in range(200_000)]
    Path("long.csv").write_text("user,score\n" + "".join(f"{user},{row}\n" for row, user in enumerate(users)))
    table = read_table("long.csv", Layout(), ("user", "score"))
    codes, names = table.ids(0)
    assert table.data[0].num_chunks > 1 and [names[code] for code in codes] == users
    assert table.numbers(1).tolist() == list(range(len(users)))


@pytest.mark.parametrize("other", ["CAFÉ", " café ", "cafe\u0301", "café.", "\uff43afé"])
def test_unicode_forms_of_a_group_are_one_group(other):
    codes, names = read_table({"g": ["café", "café", other, "cafe"]}, Layout(), ()).labels(0)
    assert (codes.tolist(), names) == ([1, 1, 1, 0], ["cafe", "café"])


@pytest.mark.parametrize(
    "odd", ["7", "0", "007", "00", "0x7", "0xF4240", "+7", "-7", " 7", "9000.0", "99999999999", "x"]
)
def test_ids_among_many_plain_numbers_stay_text(odd):
    ids = [str(row % 9000) for row in range(1_000_000 if odd == "0xF4240" else 60_000)] + [odd]
    codes, names = read_table({"user": ids}, Layout(), ()).ids(0)
    expected = [name.strip() for name in ids]
    assert np.array(names)[codes].tolist() == expected
    assert names == sorted(set(expected), key=lambda name: (len(name), name))


@pytest.mark.parametrize("odd", [7, -7, 2**40])
def test_whole_numbers_are_coded_as_their_text_is(odd):
    ids = np.append(np.arange(60_000) % 9000, odd)
    as_numbers, as_text = (read_table({"user": column}, Layout(), ()).ids(0) for column in (ids, ids.astype(str)))
    assert as_numbers.names == as_text.names and np.array_equal(as_numbers.codes, as_text.codes)


@pytest.mark.parametrize("top", [9, 2**16 - 1, 2**16, 2**31 - 1])
def test_a_repeated_pair_is_found_whatever_the_number_of_ids(top):
    first, second = np.int32([top, 0, top, 0, 0]), np.int32([0, top, top, 0, top])
    assert (first_repeat(first[:4], second[:4]), first_repeat(first, second)) == (None, 4)
