"""The frozen figures stand. Keys may be added to a result, but none may go or change."""

import json

import pytest

from tests.frozen.cases import COMMANDS, FROZEN, MARKETS, run_commands, solve_market

FIGURES = json.loads(FROZEN.read_text())


def differences(frozen, found, tolerance, key=""):
    if isinstance(frozen, dict) and isinstance(found, dict):
        # Training and sinkhorn add up in float32, in an order that depends on the processor.
        if frozen.get("method") == "sinkhorn" or frozen.get("kind") == "run" or frozen.get("task") == "own":
            tolerance = 2e-3
        for name, value in frozen.items():
            yield from differences(value, found.get(name), tolerance, f"{key}.{name}")
    elif isinstance(frozen, list) and isinstance(found, list) and len(frozen) == len(found):
        for place, (one, other) in enumerate(zip(frozen, found, strict=True)):
            yield from differences(one, other, tolerance, f"{key}[{place}]")
    elif found != (pytest.approx(frozen, rel=tolerance, abs=tolerance) if isinstance(frozen, float) else frozen):
        yield key, frozen, found


@pytest.mark.parametrize("found", [{"a": [1.0, 2.1]}, {"a": [1.0]}, {"b": [1.0, 2.0]}])
def test_a_figure_that_moves_or_goes_is_seen(found):
    assert list(differences({"a": [1.0, 2.0]}, found, 1e-7))


@pytest.mark.parametrize("case", COMMANDS)
def test_a_command_gives_its_frozen_figures(case):
    assert list(differences(FIGURES[f"commands: {case}"], run_commands(case), 1e-7)) == []


@pytest.mark.parametrize("case", MARKETS)
def test_a_market_takes_its_frozen_rounds(case):
    assert list(differences(FIGURES[f"markets: {case}"], solve_market(case), 1e-7)) == []
