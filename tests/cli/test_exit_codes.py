"""What each exit code means."""

import pytest

import fairrec_cli as fr
from tests.samples import write_example_files


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("--version", 0),
        ("audit scores.csv --sensitive gender", 0),
        ("audit scores.csv --sensitive gender --max-ks 0.9", 0),
        ("audit absent.csv --sensitive gender", 1),
        ("audit scores.csv --sensitive absent", 1),
        ("run absent", 1),
        ("predict scores.csv pairs.csv", 1),
        ("audit scores.csv", 2),
        ("adjust scores.csv --sensitive gender", 2),
        ("adjust scores.csv --sensitive gender --method absent --output fair.csv", 2),
        ("rank --market --keep-utility 2", 2),
        ("rank --market --relevance relevance.csv", 2),
        ("rank --users 0", 2),
        ("prepare ml1m", 2),
        ("run --method absent", 2),
        ("run --strength 2", 2),
        ("audit scores.csv --sensitive gender --max-ks 0.01", 3),
    ],
)
def test_exit_codes_keep_their_meaning(fairrec, line, code):
    write_example_files()
    fairrec(line, code)


def test_bad_input_still_raises_the_public_error():
    with pytest.raises(fr.FairrecError):
        fr.load_task("absent")
