"""Records that differ only by their seed share one section and one set of figures."""

from pathlib import Path

import numpy as np
import pytest

from tests.report.shown import sections

MARKET = "rank --market --users 20 --items 12 --positions 3 --method block-ascent"


def over_seeds(fairrec, command):
    return [record for seed in (1, 2, 4) for record in fairrec.json(f"{command} --seed {seed}")]


@pytest.mark.parametrize(
    ("command", "method", "key", "figures"),
    [
        ("run --method baseline --method ldt", "ldt", "ks", {"distributions", "trade-off"}),
        (MARKET, "max-relevance", "worse_off", {"lorenz", "utility-welfare", "convergence"}),
        ("rank --users 20 --positions 3 --method greedy", "greedy", "utility_kept", {"over-seeds", "lorenz"}),
    ],
)
def test_seeds_make_one_section_with_means_and_spreads(fairrec, prepared, command, method, key, figures):
    records = over_seeds(fairrec, command)
    (section,) = (section for section in sections(records) if "seed" in section.title)
    assert "seeds 1, 2 and 4" in section.title
    (table,) = (table for table in section.tables if table.title.endswith("over seeds"))
    (row,) = (row for row in table.rows if row[0] == method)
    values = [record[key] for record in records if record["method"] == method]
    assert np.std(values) > 1e-3 and row[1] == "3"
    assert list(map(float, row[-1])) == pytest.approx([np.mean(values), np.std(values, ddof=1)], abs=5e-5)
    assert {record.seed for record in section.charts[0].records} == {1, 2, 4}
    fairrec("report --figures figures")
    written = {path.stem.removeprefix(f"{section.stem}-") for path in Path("figures").glob("*.png")}
    assert written >= figures and not any(character.isdigit() for name in written for character in name)


def test_the_main_tables_have_the_means(fairrec, prepared):
    records = over_seeds(fairrec, "run --method ldt")
    mae, ks = (np.mean([record[key] for record in records]) for key in ("mae", "ks"))
    headline, task = sections(records)
    assert headline.tables[0].rows[0][1] == (f"{mae:.3f}", f"{ks:.4f}")
    assert [cell[0] for cell in task.tables[0].rows[0][1:]] == [f"{mae:.4f}", f"{ks:.4f}"]


@pytest.mark.parametrize("command", [MARKET, "rank --users 20 --positions 3"])
def test_what_only_a_later_seed_warns_of_is_kept(fairrec, prepared, command):
    records = over_seeds(fairrec, command)
    fairrec(f"{command} --seed 4 --require utility_kept>=1.5", 3)
    (missed,) = (record for record in fairrec.json("report") if record["requirements"])
    missed["notices"].append({"code": "a", "level": "warning", "text": "Look out."})
    (section,) = sections([*records[:-3], missed, *records[-2:]])
    assert sum("Look out." in warning for warning in section.warnings) == 1
    assert sum("does not meet" in warning and "seed 4" in warning.lower() for warning in section.warnings) == 1


def test_other_data_under_the_same_name_is_not_averaged(shop_records):
    other = [record | {"seed": 1, "fingerprint": "abcdef00"} for record in shop_records]
    titles = [section.title for section in sections(shop_records + other)]
    assert [title.rsplit("; ")[-1] for title in titles] == ["seed 0)", "seed 1)"]
