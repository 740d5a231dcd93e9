"""Lists in the shapes that recommenders write: each gives the same record, or is refused by name."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fairrec_cli as fr
from fairrec_cli.tables.columns import Layout
from fairrec_cli.tables.reading import read_batches, read_table
from tests.samples import figures

HELD = {"user": [1, 1, 2, 3, 3], "item": [12, 16, 12, 12, 13]}
ITEMS = {1: [11, 12, 13], 2: [12, 14, 11], 3: [11, 15, 12]}
BASE = pd.DataFrame(
    [(user, item, rank, 1 / rank) for user, items in ITEMS.items() for rank, item in enumerate(items, 1)],
    columns=["user", "item", "rank", "score"],
)


def random_lists(seed):
    """Lists of uneven lengths, with ids that are numbers for an even seed, and else words."""
    rng, name = np.random.default_rng(seed), "é{}".format if seed % 2 else int
    rows = [
        (name(user), name(item), rank, float(score))
        for user in rng.permutation(12)
        for rank, item, score in zip(
            range(1, rng.integers(3, 7)), rng.permutation(15), np.sort(rng.random(6))[::-1], strict=False
        )
    ]
    held = {"user": [name(user) for user in range(12)] * 3, "item": [name(item) for item in rng.integers(15, size=36)]}
    return pd.DataFrame(rows, columns=BASE.columns), held


def by_user(frame, row):
    return [row(rows.user.tolist()[0], rows) for _, rows in frame.groupby("user", sort=False)]


def spark(user, rows):
    entries = rows.rename(columns={"item": "movieId", "score": "rating"})[["movieId", "rating"]]
    return {"userId": user, "recommendations": entries.to_dict("records")[::-1]}


def parallel(user, rows):
    return {"user": user, "tags": ["a"] * 9, "item_ids": rows.item.tolist()[::-1], "scores": rows.score.tolist()[::-1]}


def batch(user, rows):
    output = {"recommendedItems": rows.item.tolist(), "scores": rows.score.tolist()}
    return {"input": {"userId": user}, "output": output, "error": None, "score": 1}


ARRAYS = {
    "structs": spark,
    "parallel": parallel,
    "nested": batch,
    "in order": lambda user, rows: {"user": user, "items": rows.item.tolist()},
    "ranked": lambda user, rows: {"user": user, "recs": rows[["item", "rank"]].to_dict("records")[::-1]},
}


def written(name, write):
    write(name)
    return name


def lines(name, rows):
    Path(name).write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")
    return name


def held_as(rows):
    """Yield some rows in each container that has arrays."""
    table = pa.Table.from_pylist(rows)
    yield from (table, pd.DataFrame(rows), table.to_pandas(), pl.DataFrame(rows))
    yield written("t.parquet", lambda name: pq.write_table(table, name, row_group_size=5))
    yield written("t.feather", pl.DataFrame(rows).write_ipc)
    yield lines("t.jsonl", map(json.dumps, rows))
    yield lines("t.json", [json.dumps(rows, indent=1)])


def flat_sources(frame):
    shuffled = frame.sample(frac=1, random_state=0)
    yield written("t.csv.gz", shuffled.drop(columns="rank").to_csv)
    yield written("t.tsv", lambda name: shuffled.drop(columns="score").to_csv(name, sep="\t"))
    yield written("t.xlsx", lambda name: shuffled.to_excel(name, index=False))
    yield written("parts", lambda name: shuffled.to_parquet(name, partition_cols=["rank"]))
    yield shuffled.set_index("user")
    yield from held_as(shuffled.to_dict("records"))
    yield lines(
        "t.jsonl",
        (
            json.dumps({"user": {"id": u}, "item": {"id": i, "rank": 7}, "score": s})
            for u, i, _, s in frame.itertuples(index=False)
        ),
    )
    for name, line in ("t.trec", "{} 1 {} {} {} x y z"), ("t.txt", "{} Q0 {} {} {} x"), ("run", "{} 0 {} {} {} x"):
        yield lines(name, ["# user, item and rank", *(line.format(*row) for row in frame.itertuples(index=False)), "#"])


def record(source, held):
    found = figures(fr.evaluate(source, held_out=held)[0])
    return {key: value for key, value in found.items() if key not in ("task", "method", "notices")}


@pytest.mark.parametrize(("seed", "shape"), list(enumerate([*ARRAYS, "flat", "flat"])))
def test_the_same_lists_give_the_same_record_in_every_shape_and_format(shape, seed):
    frame, held = random_lists(seed)
    expected = record(frame, held)
    wanted = set(zip(held["user"], held["item"], strict=True))
    shown = set(zip(frame.user, frame.item, strict=True))
    recalls = pd.DataFrame([(pair[0], pair in shown) for pair in wanted]).groupby(0)[1].mean()
    assert expected["recall"] == pytest.approx(recalls.mean())
    for source in held_as(by_user(frame, ARRAYS[shape])) if shape in ARRAYS else flat_sources(frame):
        assert record(source, held) == expected, source


def test_held_out_rows_may_be_arrays_too():
    held = {"user": [1, 2, 3, 4], "items": [[12, 16], [12], [12, 13], None]}
    assert record(BASE, held) == record(BASE, HELD)


@pytest.mark.parametrize("shape", ["structs", "parallel", "nested"])
def test_arrays_of_scores_are_ranked_and_read_in_batches(shape):
    name = lines("t.jsonl", map(json.dumps, by_user(BASE, ARRAYS[shape])))
    lists = fr.rank(name, method="max-relevance", positions=3).lists()
    assert lists.item.tolist() == BASE.item.astype(str).tolist()
    (only,) = read_batches(name, Layout(), ("user", "item", "score"))
    assert (sorted(only.numbers(only.need("score"))), only.where(8)) == (sorted(BASE.score), "t.jsonl, row 3")


def test_fields_of_unknown_names_are_listed_and_named_with_dots(fairrec):
    rows = [{"in": {"who": user}, "out": [{"what": item} for item in items]} for user, items in ITEMS.items()]
    line = (
        f"evaluate {lines('t.jsonl', map(json.dumps, rows))} --held-out {written('h.csv', pd.DataFrame(HELD).to_csv)}"
    )
    assert "in.who, out.what" in fairrec.error(line)
    assert fairrec.json(f"{line} --user-column in.who --item-column out.what")[0]["ndcg"] == record(BASE, HELD)["ndcg"]


def test_scores_of_another_length_than_their_items_are_refused():
    with pytest.raises(fr.FairrecError, match="row 2, column 'scores'"):
        fr.evaluate({"user": [1, 2], "items": [[7, 8], [7, 8]], "scores": [[0.5, 0.2], [0.5]]})


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
@pytest.mark.parametrize("shape", ["structs", "parallel", "nested"])
def test_adjust_gives_arrays_back_whole_with_an_array_beside_them(shape, suffix):
    frame, users = random_lists(0)[0], {"user": range(12), "g": ["F", "M"] * 6}
    rows = by_user(frame, ARRAYS[shape])
    rows.insert(1, dict.fromkeys(rows[0]))
    fr.adjust(pa.Table.from_pylist(rows), "g", "ldt", user_attributes=users, output=f"out.{suffix}")
    back = (pl.read_parquet if suffix == "parquet" else pl.read_ndjson)(f"out.{suffix}").to_dicts()
    adjusted = [score for row in back for score in sorted(row.pop("adjusted"), reverse=True)]
    assert back == rows
    assert adjusted == pytest.approx(fr.adjust(frame, "g", "ldt", user_attributes=users))


ONE_OBJECT = {user: dict.fromkeys(items, 0.5) for user, items in ITEMS.items()}


@pytest.mark.parametrize("flag", ["", "lists.csv --held-out"])
@pytest.mark.parametrize(
    ("name", "content", "shape"),
    [
        ("t.csv", "1,11,12,13\n2,12,14,11\n3,11,15,12", "side by side"),
        ("t.txt", "1 12 16\n2 12 15\n3 12 13", "side by side"),
        ("t.txt", "1 12 16\n2 12\n3 12 13 14", "all of a user's items"),
        ("t.csv", "user,item1,item2\n1,11,12\n2,12,14", "a column for each position"),
        ("t.csv", "user_id,item_id\n1,12 16\n2,12\n3,12 13", "in one cell"),
        ("t.csv", "user,item\n1,\"['a', 'b']\"\n2,['a']", "in one cell"),
        ("t.json", json.dumps(ONE_OBJECT, indent=2), "each user is a key"),
        ("t.json", json.dumps(ONE_OBJECT), "each user is a key"),
        ("t.json", json.dumps(ITEMS), "each user is a key"),
    ],
)
def test_a_row_for_each_user_in_text_is_refused_by_its_shape(fairrec, flag, name, content, shape):
    BASE.to_csv("lists.csv")
    message = fairrec.error(f"evaluate {flag} {lines(name, [content])}")
    assert shape in message and "each pair" in message and "--position-column" not in message


@pytest.mark.parametrize(
    "content",
    [
        "user,item,grade\n1,12,16\n2,12,15\n3,12,13",
        "1,12,5\n2,14,4\n3,11,5",
        "1,12,978300760\n2,14,978300761\n3,11,978300762",
        "user,item\n1,Apollo 13\n2,[REC]\n3,12-16",
    ],
)
def test_one_pair_for_each_user_is_no_such_shape(content):
    assert len(read_table(lines("t.csv", [content]), Layout(), ("user", "item")).ids(0).names) == 3


@pytest.mark.parametrize("name", ["t.qrels", "qrels-round5.txt"])
def test_qrels_may_have_comments_and_any_second_field(name):
    rows = (f"{user} {user / 2} {item} 1" for user, item in zip(*HELD.values(), strict=True))
    assert record(BASE, lines(name, ["# user item", *rows])) == record(BASE, HELD)
