"""A notice is logged once in a job, reaches whoever collects it, and is printed with its code."""

from fairrec_cli.runtime import notices
from fairrec_cli.runtime.pool import all_at_once
from tests.samples import write_example_files


def test_a_repeated_notice_is_logged_once_and_reaches_every_collection(caplog):
    with notices.collecting() as whole:
        for _ in range(2):
            with notices.collecting() as part:
                notices.warn("late", "It is late.", 3)
            assert [(notice.code, notice.level, notice.count) for notice in part] == [("late", "warning", 3)]
    assert whole == part
    assert [record.notice for record in caplog.records] == whole


def test_another_job_is_told_again(caplog):
    for _ in range(2):
        with notices.collecting():
            notices.warn("late", "It is late.")
    assert len(caplog.records) == 2


def test_the_notices_of_threads_are_collected(pool):
    with notices.collecting() as given:
        all_at_once(pool, [lambda: notices.note("second", "b"), lambda: notices.warn("first", "a")])
    assert [notice.code for notice in sorted(given)] == ["first", "second"]


def test_a_warning_is_printed_with_its_code_even_when_quiet_and_is_kept_in_the_record(fairrec):
    write_example_files()
    line = "rank --relevance relevance.csv --method greedy --eps 2"
    (printed,) = fairrec(f"{line} --quiet").stderr.splitlines()
    assert printed.startswith("Warning:") and printed.endswith("[no-effect]") and "--eps" in printed
    assert [notice["code"] for notice in fairrec.json(line)[0]["notices"]] == ["no-effect"]
