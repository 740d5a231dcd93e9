"""The lists appear whole or not at all, on a disk or in an object store, and nothing else is left or lost."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from pyarrow import fs

import fairrec_cli as fr
from fairrec_cli.data import publishing
from fairrec_cli.ranking import output
from fairrec_cli.tables.locations import Location, without_secrets
from tests.large.shops import QUICK, contents, in_buckets, sorted_lists


@pytest.fixture
def store(monkeypatch):
    """Have `store://` name the folder `store`, through a filesystem that does not count as local."""
    Path("store/bucket").mkdir(parents=True)
    filesystem, usual = fs.SubTreeFileSystem(Path("store").resolve().as_posix(), fs.LocalFileSystem()), Location.of

    def of(name):
        return Location(name, filesystem, name[8:]) if str(name).startswith("store://") else usual(name)

    monkeypatch.setattr(Location, "of", staticmethod(of))


def fail_at_third_part(monkeypatch, error):
    def write_part(folder, number, parts):
        if number == 2:
            raise error
        publishing.write_part(folder, number, parts)

    monkeypatch.setattr(output, "write_part", write_part)


def test_a_folder_and_a_file_hold_the_same_lists(shop):
    for name in "lists", "lists.parquet", "lists.csv", Path("by-uri").resolve().as_uri():
        shop.rank(**QUICK, lists=name)
    assert {path.name for path in Path().iterdir()} == {"lists", "lists.parquet", "lists.csv", "by-uri"}
    assert {path.name for path in Path("lists").iterdir()} == {"_SUCCESS", *(f"lists-{n:05}.parquet" for n in range(8))}
    pd.read_csv("lists.csv").to_parquet("text.parquet")
    for other in "lists.parquet", "text.parquet", "by-uri":
        pd.testing.assert_frame_equal(sorted_lists(other), sorted_lists())


@pytest.mark.parametrize(("lists", "folder"), [("lists", "lists"), ("store://bucket/lists", "store/bucket/lists")])
def test_new_lists_replace_all_the_old_parts(shop, store, lists, folder):
    shop.rank(12, **QUICK, lists=lists)
    shop.check(shop.rank(8, **QUICK, lists=lists), folder)
    assert len(contents(folder)) == 9 and not list(Path().rglob(".*"))


def test_an_object_store_gives_the_lists_that_a_disk_does(shop, store):
    in_store = replace(shop.stored("store/bucket/scores"), source="store://bucket/scores")
    shop.clicks.to_parquet("store/bucket/seen.parquet", index=False)
    in_store.rank(**QUICK, exclude="store://bucket/seen.parquet", lists="store://bucket/lists.parquet")
    shop.rank(**QUICK, exclude=shop.clicks)
    pd.testing.assert_frame_equal(sorted_lists("store/bucket/lists.parquet"), sorted_lists())
    assert not list(Path().rglob(".*"))


@pytest.mark.parametrize(("lists", "error"), [("lists", KeyboardInterrupt), ("store://bucket/lists", RuntimeError)])
def test_a_failure_in_mid_write_leaves_the_old_lists_and_no_scratch(shop, store, monkeypatch, lists, error):
    shop.rank(**QUICK, lists=lists)
    before = contents()
    fail_at_third_part(monkeypatch, error)
    with pytest.raises(error):
        shop.rank(**QUICK, keep_utility=0.99, lists=lists)
    assert contents() == before


@pytest.mark.parametrize("lists", ["lists", "store://bucket/lists", "store://bucket/lists.parquet"])
def test_a_full_disk_is_said_plainly(shop, store, monkeypatch, lists):
    def write_parquet(file, parts, **options):
        raise OSError("No space left on device")

    monkeypatch.setattr(publishing, "write_parquet", write_parquet)
    before = contents()
    with pytest.raises(fr.FairrecError, match=f"Cannot write {lists}: No space"):
        shop.rank(**QUICK, lists=lists)
    assert contents() == before


@pytest.mark.parametrize("other", ["notes.txt", ".hidden", "2025/lists-00000.parquet"])
def test_a_folder_with_other_files_is_refused_before_any_work(shop, other):
    Path("lists", other).parent.mkdir(parents=True)
    Path("lists", other).write_text("mine")
    before = contents()
    with pytest.raises(fr.FairrecError, match=f"holds {other}"):
        fr.rank(shop.source, lists="lists")
    assert contents() == before


@pytest.mark.parametrize(("lists", "folder"), [("lists", "lists"), ("store://bucket/lists", "store/bucket/lists")])
def test_a_file_that_comes_into_the_folder_during_the_work_is_kept(shop, store, monkeypatch, lists, folder):
    def write_part(*arguments):
        Path(folder, "notes.txt").write_text("mine")
        publishing.write_part(*arguments)

    Path(folder).mkdir()
    monkeypatch.setattr(output, "write_part", write_part)
    with pytest.raises(fr.FairrecError, match=r"holds notes\.txt"):
        shop.rank(**QUICK, lists=lists)
    assert contents(folder) == {str(Path(folder, "notes.txt")): b"mine"}


@pytest.mark.parametrize("place", ["", "store://bucket/"])
@pytest.mark.parametrize("lists", ["scores/fair", "scores/fair.parquet", "seen.parquet"])
def test_lists_are_not_written_into_an_input(shop, store, place, lists):
    folder = Path("store/bucket" if place else "")
    shop.stored(folder / "scores")
    shop.clicks.to_parquet(folder / "seen.parquet", index=False)
    before = contents()
    with pytest.raises(fr.FairrecError, match=r"would (change|destroy|become)"):
        fr.rank(f"{place}scores", exclude=f"{place}seen.parquet", lists=place + lists)
    assert contents() == before


def test_a_folder_of_lists_may_have_the_name_of_an_input_less_its_extension(shop):
    shop.scores.to_parquet("night.parquet")
    fr.rank("night.parquet", "max-relevance", lists="night")
    assert Path("night/_SUCCESS").exists()


def test_a_ranking_in_buckets_has_only_its_records(shop):
    with in_buckets():
        ranking = fr.rank(shop.source, lists="lists", **shop.keywords(**QUICK))
    for ask in ranking.lists, ranking.policy, ranking.ranker, lambda: ranking.evaluate("lists"):
        with pytest.raises(fr.FairrecError, match="ranked in buckets"):
            ask()


def test_the_figures_that_buckets_lack_stop_no_report(shop, fairrec):
    with in_buckets():
        fairrec(f"rank --relevance {shop.source} --positions 4 --keep-utility 0 --max-iter 1 --lists lists")
    for form in "table", "markdown", "latex", "csv", "html":
        fairrec(f"report --format {form} --output report.out")
        assert not re.search(r"\b(nan|None)\b|sample of 0", Path("report.out").read_text())


@pytest.mark.parametrize("uri", ["s3://key:se/cret@shop/scores", "s3://shop/scores?access_key=secret&region=here"])
def test_a_uri_is_shown_without_its_secrets(uri):
    assert without_secrets(f"Cannot open {uri} at all") == "Cannot open s3://shop/scores at all"


def test_a_link_to_a_folder_stays_a_link(shop):
    Path("real").mkdir()
    Path("lists").symlink_to("real", target_is_directory=True)
    shop.check(shop.rank(**QUICK), "real")
    assert Path("lists").is_symlink()


def test_the_working_folder_is_not_replaced(shop):
    with pytest.raises(fr.FairrecError, match="working folder"):
        fr.rank(shop.source, lists=".")


def test_the_scratch_folder_may_be_elsewhere(shop, monkeypatch):
    Path("fast").mkdir()
    monkeypatch.setenv("FAIRREC_SCRATCH", "fast")
    used = []
    monkeypatch.setattr(output, "write_part", lambda *_: used.extend(Path("fast").rglob("shard-*")))
    shop.rank(**QUICK)
    assert len(set(used)) == 8 and not contents("fast")
