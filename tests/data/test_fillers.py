import numpy as np
import pytest

from fairrec_cli.data.fillers import likely_filler, outermost_above_zero


@pytest.mark.parametrize(
    ("real", "fillers"),
    [
        (np.tile([0, 1], 50), [-999]),
        (np.tile([1, 2, 3, 4, 5], 20), [-999] * 400),
        (np.linspace(-10, 10, 100), [99]),
        (np.linspace(0, 0.05, 100), [-1]),
        (np.linspace(0, 1, 100), [-999, 999]),
        (np.linspace(0, 1, 100), [-999, -998]),
        (np.linspace(-9, 0, 100), [np.log(1e-300)] * 2),
        (np.linspace(0, 1, 100), [123.456]),
        (np.linspace(0, 1, 6), [-999]),
    ],
)
def test_a_filler_is_found_however_common_it_is_and_beside_another(real, fillers):
    assert likely_filler([np.sort(np.r_[real, fillers])]) in fillers
    assert likely_filler([np.sort(real), np.array(fillers, float)]) in fillers
    assert likely_filler([np.sort(real)]) is None


@pytest.mark.parametrize("size", [3, 10, 100, 2000])
def test_long_tails_and_small_tables_are_not_taken_for_fillers(size):
    random = np.random.default_rng(0)
    for _ in range(100):
        for real in random.pareto(2, size), random.normal(size=size).round(1), random.geometric(0.2, size):
            assert likely_filler([np.sort(real).astype(float)]) is None


@pytest.mark.parametrize("added", [[], [999], [999, 999], [40], [40, 40], [999, 9999, 99999], [1e-9], [-5, 0]], ids=str)
def test_the_ends_of_chunks_show_the_filler_that_all_the_scores_show(added):
    random = np.random.default_rng(0)
    scores = random.permutation(np.append(random.uniform(1, 5, 60_000), added))
    ends = [outermost_above_zero(chunk) for chunk in np.array_split(scores, 3)]
    assert sum(map(len, ends)) < 300
    assert likely_filler(ends) == likely_filler([np.sort(scores[scores > 0])])
