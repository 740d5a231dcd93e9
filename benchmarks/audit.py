"""`audit` on generated CSV files, against release 0.1.0 as git holds it. Start-up is left out."""

import io
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from pathlib import Path

from .measure import Row, isolated, ratio, timed
from .release import unpack_release
from .tables import LARGE, TINY, write_csv

_ROOT = Path(__file__).resolve().parent.parent
_TURNS = 3


def suite(data: Path) -> Iterator[Row]:
    for rows in (TINY, LARGE):
        isolated(write_csv, rows, "score")
    sources = _ROOT, unpack_release()
    turns = [[isolated(audit_seconds, source, LARGE) for source in sources] for _ in range(_TURNS)]
    ours, released = map(min, zip(*turns, strict=True))
    yield ratio(f"`audit` on {LARGE:,} rows: time over release 0.1.0", ours, released, most=1.5)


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
