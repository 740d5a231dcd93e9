"""A program written against a release keeps working. These tests may be added to, but never loosened."""

import json
from pathlib import Path

import pytest

import fairrec_cli as fr
from tests.release import surface
from tests.samples import write_example_files

RELEASED = json.loads(Path(__file__).with_name("0.1.0.json").read_text())


@pytest.mark.parametrize("name", RELEASED["library"])
def test_a_released_call_still_binds(name):
    """A default may become None, which leaves the choice to fairrec, but a new parameter needs one."""
    released, today = RELEASED["library"][name], surface.library(name)
    by_name = {parameter: (place, kind, default) for place, (parameter, kind, default) in enumerate(today)}
    for place, (parameter, kind, default) in enumerate(released):
        place_today, kind_today, default_today = by_name.pop(parameter)
        if kind != "KEYWORD_ONLY":
            assert (place_today, kind_today) == (place, kind), parameter
        if default == "optional":
            assert default_today != "required", parameter
        elif default != "required":
            assert default_today in (default, "None"), parameter
    assert all(default != "required" for _, _, default in by_name.values())


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_a_released_command_line_still_parses(command):
    released, today = RELEASED["commands"][command], surface.commands()[command]
    for flag, usage in released.items():
        assert today[flag]["values"] == usage["values"], flag
        assert today[flag]["repeats"] >= usage["repeats"], flag
        assert not today[flag]["choices"] or set(today[flag]["choices"]) >= set(usage["choices"]), flag
    for flag, usage in today.items():
        assert not usage["required"] or released[flag]["required"], flag


def test_released_keys_and_columns_are_still_given(fairrec):
    write_example_files()
    today = surface.outputs(fairrec)
    for source, keys in RELEASED["keys"].items():
        assert not set(keys) - set(today["keys"][source]), source
    for source, columns in RELEASED["columns"].items():
        assert today["columns"][source][: len(columns)] == columns, source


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
        ("adjust scores.csv --sensitive gender --output fair.csv", 2),
        ("adjust scores.csv --sensitive gender --method absent --output fair.csv", 2),
        ("rank --market --keep-utility 2", 2),
        ("rank --market --relevance relevance.csv", 2),
        ("run --method absent", 2),
        ("audit scores.csv --sensitive gender --max-ks 0.01", 3),
    ],
)
def test_exit_codes_keep_their_meaning(fairrec, line, code):
    write_example_files()
    fairrec(line, code)


def test_bad_input_still_raises_the_public_error():
    with pytest.raises(fr.FairrecError):
        fr.load_task("absent")
