import shutil

import pytest

from tests.samples import FIXTURES, scores_frame


@pytest.fixture
def scores():
    """The sample scores, also saved as scores.csv."""
    frame = scores_frame()
    frame.to_csv("scores.csv", index=False)
    return frame


@pytest.fixture
def cases(empty_folder):
    """The awkward files, in the current folder."""
    shutil.copytree(FIXTURES / "cases", ".", dirs_exist_ok=True)
