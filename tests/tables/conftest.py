import shutil

import pytest

from tests.samples import FIXTURES


@pytest.fixture
def cases():
    """Copies of the files that recommenders really write, in the test's folder."""
    shutil.copytree(FIXTURES / "cases", ".", dirs_exist_ok=True)
