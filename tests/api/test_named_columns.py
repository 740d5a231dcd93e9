"""A flag that names a column which no table has is refused, and ids match in every command as they do in `evaluate`."""

import pandas as pd
import pytest

import fairrec_cli as fr
from tests.samples import ratings_frame

SCORES = pd.DataFrame({"user": ["#1", "#1", "b", "b"], "item": [1, 2, 1, 2], "score": [0.9, 0.5, 0.8, 0.7]})


@pytest.mark.parametrize(
    "keywords",
    [
        {"held_out": SCORES[["user", "item"]], "grade_column": "clik"},
        {"calibrate_on": SCORES[["user", "item"]], "grade_column": "clik"},
        {"evaluate": SCORES, "position_column": "clik"},
    ],
)
def test_rank_refuses_a_misspelt_column(keywords):
    with pytest.raises(fr.FairrecError, match="'clik'"):
        fr.rank(SCORES, **keywords)


def test_a_user_whose_lines_would_be_comments_is_not_written_to_a_trec_run():
    with pytest.raises(fr.FairrecError, match="'#1'"):
        fr.rank(SCORES, lists="run.trec")


def test_a_model_predicts_for_ids_in_arrays_and_for_those_written_as_floats():
    ratings = ratings_frame().assign(item=lambda frame: pd.factorize(frame["item"])[0])
    model, user = fr.train(fr.prepare(ratings, sensitive="gender"), "shared"), ratings.user[0]
    plain = model.predict(pd.DataFrame({"user": user, "item": [0, 1]}))
    nested = model.predict(pd.DataFrame({"user": [user], "item": [["0.0", "1.0"]]}))
    assert plain.known.all() and list(nested.prediction[0]) == list(plain.prediction)
