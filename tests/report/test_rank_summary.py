"""What `rank` prints."""

import numpy as np
from rich.cells import cell_len

from tests.samples import AWKWARD_NAMES


def test_a_trade_off_fits_80_columns_and_ends_on_sentences(fairrec, shop, shop_records):
    shown = fairrec(f"rank {shop}").stdout
    assert max(map(cell_len, shown.splitlines())) <= 80 and len(shown.splitlines()) < 60
    assert all(name in shown for name in AWKWARD_NAMES[1:])
    rows = {tuple(line.split()[:2]): line.split()[2:] for line in shown.splitlines()}
    for record in shop_records[:3]:
        gini, _, kept, least, *_ = rows["keep", f"{record['params']['keep_utility']:.0%}"]
        assert (gini, kept, least) == (
            f"{record['provider_gini']:.3f}",
            f"{record['utility_kept']:.1%}",
            f"{record['least_kept']:.1%}",
        )
    closing = " ".join(shown.split("In short")[1].split())
    assert (
        closing.startswith("Keeping 99.0% of the utility takes the provider Gini") and "one user in twenty" in closing
    )


def test_the_papers_market_is_summed_up_in_the_papers_terms(fairrec):
    line = "rank --market --users 30 --items 20 --positions 3 --method greedy"
    greedy, most_useful, _ = fairrec.json(line)
    closing = " ".join(fairrec(line).stdout.split("In short")[1].split())
    assert f"Sorting by relevance leaves {most_useful['worse_off']:.1%} of the items worse off" in closing
    assert f"and keeps {greedy['utility_kept']:.1%} of the users' utility" in closing


def test_sorting_by_score_alone_is_described(fairrec, shop):
    shown = fairrec(f"rank {shop.split('--keep-utility')[0]} --method max-relevance").stdout
    assert shown.split("In short\n")[1].startswith("Sorting by score shows")


def test_what_does_not_change_is_not_called_a_change(fairrec):
    np.save("even.npy", np.eye(4) + 0.1)
    closing = " ".join(fairrec("rank --relevance even.npy --positions 1").stdout.split("In short")[1].split())
    assert "nineteen users in twenty keep all but a trace" in closing and "meaningful" not in closing
