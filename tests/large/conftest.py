import pytest

from tests.large.shops import new_shop


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return new_shop().stored(tmp_path_factory.mktemp("shop") / "scores")
