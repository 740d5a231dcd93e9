"""Records that differ only by their seed share one section and one set of figures."""

from pathlib import Path

import numpy as np
import pytest

from fairrec_cli.papers.published import MARKET_SIZE
from fairrec_cli.report.papers import ranking_comparisons
from fairrec_cli.report.rankings import by_market
from tests.report.shown import parse, sections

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
    (table,) = (table for table in section.tables if table.title.endswith("spread over seeds 1, 2 and 4"))
    (row,) = (row for row in table.rows if row[0] == method)
    values = [record[key] for record in records if record["method"] == method]
    assert np.std(values) > 1e-3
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


def test_policies_share_a_table_only_over_the_seeds_that_all_of_them_have(fairrec):
    records = fairrec.json(f"{MARKET} --method greedy") + over_seeds(fairrec, MARKET)
    expected = {"seed 0)": {0}, "means over seeds 0, 1, 2 and 4)": {0, 1, 2, 4}}
    shown = [section.tables[0] for section in sections(records)]
    assert [(table.title.rsplit("; ")[-1], len(table.rows)) for table in shown] == list(
        zip(expected, (4, 3), strict=True)
    )
    for table, seeds in zip(shown, expected.values(), strict=True):
        for method, _, _, _, utility, *_ in table.rows:
            own = [one["user_utility"] for one in records if one["method"] == method and one["seed"] in seeds]
            assert utility == f"{np.mean(own):.3f}"
    sizes = {"users": MARKET_SIZE["users"], "items": MARKET_SIZE["items"], "positions": 10}
    published = [one | sizes | {"problem": one["problem"] | {"positions": 10}} for one in records]
    assert [len(row.records) for row in ranking_comparisons(by_market(parse(published)))] == [1, 1, 1]


def test_a_rating_method_with_more_seeds_keeps_its_row_beside_the_baseline(fairrec, prepared):
    _, ldt = fairrec.json("run --method baseline --method ldt")
    over_seeds(fairrec, "run --method ldt")
    headline, at_0, at_all = sections(fairrec.json("report"))
    assert headline.tables[0].rows[2][1][1] == at_0.tables[0].rows[1][2][0] == f"{ldt['ks']:.4f}"
    assert at_0.tables[0].rows[1][3][0] == f"{ldt['mae_difference']:+z.4f}"
    assert [row[0] for row in at_all.tables[0].rows] == ["ldt"] and "seeds 0, 1, 2 and 4" in at_all.title


def test_what_only_a_later_seed_has_run_is_shown(fairrec, prepared):
    command = "rank --users 20 --positions 3 --method"
    records = fairrec.json(f"{command} greedy") + fairrec.json(f"{command} sinkhorn --seed 1")
    shown = {(one.method, one.seed) for part in sections(records) for chart in part.charts for one in chart.records}
    assert shown == {(record["method"], record["seed"]) for record in records}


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
