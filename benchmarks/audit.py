"""`audit` on generated CSV files, against release 0.1.0 as git holds it. Start-up is left out."""

import io
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from pathlib import Path

from .measure import Row, isolated, ratio, timed
from .tables import LARGE, SMALL, TINY, write_csv

RELEASE = "956e949"
_ROOT = Path(__file__).resolve().parent.parent
_TURNS = 3


def suite(data: Path) -> Iterator[Row]:
    release = Path("release").resolve()
    archive = subprocess.check_output(["git", "archive", RELEASE, "fairrec_cli"], cwd=_ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(release, filter="data")
    for rows in (TINY, SMALL, LARGE):
        isolated(write_csv, rows, "score")
    runs = [(_ROOT, SMALL), (_ROOT, LARGE), (release, LARGE)]
    turns = [[isolated(audit_seconds, *run) for run in runs] for _ in range(_TURNS)]
    small, large, released = map(min, zip(*turns, strict=True))
    yield ratio(f"`audit` on {LARGE:,} rows: time over release 0.1.0", large, released, most=1.5)
    yield ratio(f"`audit`: time on {LARGE:,} rows over {SMALL:,}", large, small, most=13)


def audit_seconds(source: Path, rows: int) -> float:
    """Time the package in a folder, after a tiny file has made it load its libraries and kernels."""
    sys.path.insert(0, str(source))
    main = import_module("fairrec_cli.cli.main")
    if not Path(main.__file__).is_relative_to(source):
        raise RuntimeError(f"{main.__file__} was loaded instead of the package in {source}.")

    def run(size: int) -> None:
        with redirect_stdout(io.StringIO()):
            main.fairrec(f"audit score-{size}.csv --sensitive gender --quiet".split(), standalone_mode=False)

    run(TINY)
    return timed(partial(run, rows))[0]
