import zipfile
from pathlib import Path

import numpy as np
import pytest

import fairrec_cli as fr
from fairrec_cli.papers.datasets.synthetic import synthetic_task
from tests.papers.documents import write_arff
from tests.samples import movielens_files, write_zip


def sizes(summary):
    return {group["group"]: group["size"] for group in summary["groups"]}


@pytest.mark.parametrize("origin", ["a/ml-1m.zip", "a", "b", "b/ml-1m", "b/ml-1m/ratings.dat"])
@pytest.mark.parametrize(
    ("feature", "expected"),
    [
        ("year", {"up to 1990": 3, "after 1990": 6}),
        ("gender", {"female": 3, "male": 6}),
        ("age", {"under 18": 3, "25-34": 3, "56 and over": 3}),
        ("occupation", {"K-12 student": 6, "self-employed": 3}),
    ],
)
def test_movielens_1m_is_read_from_an_archive_or_a_folder(fairrec, origin, feature, expected):
    Path("a").mkdir()
    with zipfile.ZipFile(write_zip("a/ml-1m.zip", movielens_files())) as archive:
        archive.extractall("b")
    summary = fairrec.json(f"prepare ml1m --sensitive {feature} --from {origin}")
    assert (sizes(summary), summary["data"] == "published") == (expected, False)


def test_movielens_100k_leaves_out_films_without_a_year(fairrec):
    files = {
        "u.data": "1\t1\t3\t0\n1\t2\t4\t0\n2\t2\t5\t0\n2\t3\t1\t0\n",
        "u.item": "1|Early (1950) (V)|x\n2|unknown|\n3|Late (1997) |x\n",
        "u.user": "1|17|M|student|0\n2|40|F|writer|0\n",
    }
    write_zip("k.zip", files)
    assert fairrec("prepare ml100k --sensitive year --from k.zip").notices["undated-films"].count == 2
    assert sizes(fairrec.json("prepare ml100k --sensitive age --from k.zip")) == {"under 18": 2, "35-44": 2}


def test_sushi_rows_follow_the_users_file():
    files = {
        "sushi3b.5000.10.score": "0 -1 4\n-1 2 3\n",
        "sushi3.udata": "90\t0\t0\n17\t1\t3\n",
        "sushi3.idata": "0\ta\t1\t0\n1\tb\t1\t1\n2\tc\t0\t0\n",
    }
    groups = {"age": "15-19 15-19 older older", "gender": "male male female female"}
    for feature, names in (groups | {"seafood": "seafood seafood other seafood"}).items():
        ratings = fr.prepare("sushi", feature, origin=write_zip("s.zip", files)).ratings()
        expected = {"user": ["90", "90", "17", "17"], "item": list("0212"), "rating": [0, 4, 2, 3]}
        assert ratings.to_dict("list") == expected | {"group": names.split()}


def test_flixsters_four_layouts_give_one_task(fairrec):
    rows = [(user, item, 0.5 + (user + item) % 9 / 2) for user in range(1, 9) for item in range(1, user + 1)]
    write_zip("flixster.zip", {"flixster/ratings.txt": "".join(f"{u}\t{i}\t{r}\n" for u, i, r in rows)})
    timed = "userid\tmovieid\trating\tdate\r\n\r\n" + "".join(
        f"{u}\t{i}\t{r}\t2009-01-01 00:00:00\r\n\r\n" for u, i, r in rows
    )
    Path("Ratings.timed.txt").write_bytes(timed.encode("utf-16"))
    Path("8-bit.txt").write_text(timed.replace("2009-01-01 00:00:00", "\0".join(" 2009-01-01 ").strip()))
    Path("f.csv").write_text(
        "userid,movieid,rating,date\r\n" + "".join(f"{u},{i},{r},2009/9/1 0:00\r\n" for u, i, r in rows)
    )
    first, *others = (
        fairrec.json(f"prepare flixster --from {n}")
        for n in ("flixster.zip", "Ratings.timed.txt", "8-bit.txt", "f.csv")
    )
    assert others == [first] * 3 and sizes(first) == {"top 1%": 8, "rest": 28}
    fairrec("run --epochs 2")
    assert {(record["data"], record["paper_task"]) for record in fairrec.json("report")} == {("differs", None)}


def test_delicious_is_the_same_with_comments_capitals_quotes_spaces_and_zeros():
    plain = write_arff("plain.arff").read_text()
    loose = plain.replace("@data", "% a comment\n\n@DATA").replace("@attribute TAG_label3", "@ATTRIBUTE 'TAG_label3'")
    Path("loose.arff").write_text(loose.replace("{1 1", "{0 0,1 1").replace(",", ", ") + "{}\n", newline="\r\n")
    assert (
        fr.prepare("delicious", origin="loose.arff").summary() == fr.prepare("delicious", origin="plain.arff").summary()
    )


def test_an_unknown_task_lists_delicious_among_the_prepared(fairrec, prepared):
    fairrec(f"prepare delicious --from {write_arff('delicious.arff')}")
    assert "own, delicious" in fairrec.error("run nothing")


@pytest.mark.parametrize("shape", [(2, 2, 2), (5, 4, 20), (30, 200, 300), (300, 3, 300), (20_000, 1000, 100_000)])
def test_synthetic_data_has_the_shape_asked_for(shape):
    task = synthetic_task(*shape)
    assert (len(set(task.user)), len(set(task.item)), len(set(zip(task.user, task.item, strict=True)))) == shape
    assert task.fingerprint == synthetic_task(*shape).fingerprint != synthetic_task(*shape, seed=1).fingerprint


def test_synthetic_data_has_a_gap_and_flixsters_head():
    task = synthetic_task(20_000, 1000, 100_000)
    assert np.sort(np.bincount(task.item))[-10:].sum() == 47_000
    assert task.rating[task.group == 0].mean() - task.rating[task.group == 1].mean() > 0.3


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("ml1m --sensitive year --from nowhere", 1, "nowhere"),
        ("ml1m --sensitive year --from other.zip", 1, "ratings.dat"),
        ("ml1m --sensitive year --from broken.zip", 1, "broken.zip"),
        ("ml1m --sensitive year --from ratings.csv", 1, "ml-1m.zip"),
        ("ml1m --sensitive year --from partial.zip", 1, "movies.dat"),
        ("ml1m --sensitive height --from other.zip", 2, "year, gender, age, occupation"),
        ("ml1m --from other.zip", 2, "--sensitive"),
        ("ml10m --sensitive year", 1, "ml1m, ml100k, sushi, flixster, synthetic"),
        ("flixster", 1, "--from"),
        ("synthetic --users 3 --items 3 --ratings 10", 2, "from 3 to 9"),
        ("synthetic --threshold 3", 2, "--threshold"),
        ("synthetic --separator ,", 2, "--separator"),
        ("synthetic --sensitive age", 2, "group, popularity"),
        ("ml1m --sensitive year --from other.zip --users 5", 2, "--users"),
        ("flixster --from other.zip --url nowhere", 2, "--url"),
        ("ratings.csv --sensitive gender --from other.zip", 2, "--from"),
        ("ratings.csv", 2, "--sensitive"),
    ],
)
def test_a_wrong_source_gets_one_message_and_loses_nothing(fairrec, prepared, line, code, cause):
    write_zip("other.zip", {"a.txt": ""})
    write_zip("partial.zip", {"ml-1m/ratings.dat": "1::1::1::0\n"})
    Path("broken.zip").write_text("<html>")
    before = {path: path.read_bytes() for path in Path("datasets").iterdir()}
    assert cause in fairrec.error(f"prepare {line}", code)
    assert {path: path.read_bytes() for path in Path("datasets").iterdir()} == before


def test_a_download_falls_back_on_the_mirror_and_happens_once(fairrec, server):
    assert fairrec.json("prepare ml1m --sensitive year")["ratings"] == 900
    fairrec("prepare ml1m --sensitive gender")
    assert server[1] == ["/missing", "/mirror"]


@pytest.mark.parametrize("source", ["ml1m --sensitive year", "flixster"])
@pytest.mark.parametrize("path", ["short", "altered", "html", "missing", "closed"])
def test_a_bad_download_names_from_and_leaves_nothing(fairrec, server, source, path):
    address, _, httpd = server
    if path == "closed":
        httpd.shutdown()
        httpd.server_close()
    assert "--from" in fairrec.error(f"prepare {source} --url {address}/{path}")
    assert not list(Path("datasets").glob("*"))
