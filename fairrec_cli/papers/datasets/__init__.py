"""The built-in data sets: a file each, and a line in `DATA_SETS`."""

from pathlib import Path

from ...data.ratings import Rules, make_task
from ...data.task import Task
from ...runtime.errors import FairrecError, UsageError, look_up, setting
from . import flixster, movielens, sushi
from .bundle import DataSet, open_bundle
from .download import download

DATA_SETS: dict[str, DataSet] = {
    "ml1m": movielens.ML1M,
    "ml100k": movielens.ML100K,
    "sushi": sushi.SUSHI,
    "flixster": flixster.FLIXSTER,
}


def choose_feature(source: str, features: tuple[str, ...], sensitive: str | None) -> str:
    if sensitive is None and len(features) > 1:
        raise UsageError(f"Choose a feature of {source} with {setting('sensitive')}: {', '.join(features)}.")
    return look_up(dict(zip(features, features, strict=True)), (sensitive or features[0]).lower(), f"{source} feature")


def task_from_data_set(
    source: str,
    sensitive: str | None,
    downloads: Path,
    origin: Path | None = None,
    url: str | None = None,
    duplicates: str = "error",
    name: str | None = None,
    jobs: int | None = None,
) -> Task:
    """Read a data set from `origin`, an archive or a folder, or else download it."""
    data_set = look_up(DATA_SETS, source, "data set")
    feature = choose_feature(source, data_set.features, sensitive)
    rules = Rules(duplicates, data_set.scale, jobs)
    path = origin or download(data_set, url, downloads)
    try:
        ratings, owner, group = data_set.read(open_bundle(path, data_set), feature, rules)
    except FairrecError as error:
        if origin or data_set.sha256:
            raise
        path.unlink()  # with no hash to check, only reading shows that a download is wrong
        raise FairrecError(
            f"The download from {url} is not {data_set.title}: {error} Or fetch it yourself, "
            f"and use {setting('origin')}."
        ) from error
    return make_task(name or f"{source}-{feature}", source, feature, ratings, owner, group, rules)
