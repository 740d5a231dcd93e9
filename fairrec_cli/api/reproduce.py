"""Run both papers' experiments."""

from collections import defaultdict
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from ..data.records import Record, RecordStore
from ..data.workspace import Workspace
from ..papers.published import PAPER_SEEDS
from ..papers.reproduce import REAL_DATA, Reproduction
from ..report.report import FORMATS, with_mae_differences
from ..runtime import notices
from ..runtime.cluster import open_pool
from ..runtime.errors import FairrecError, require, require_seed, setting
from ..runtime.pool import Threads
from ..runtime.results import to_json
from ..tables.files import write_text
from .keywords import optional_path


def reproduce(
    *,
    origin: str | PathLike[str] | None = None,
    synthetic: bool = False,
    full: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    workspace: str | PathLike[str] | None = None,
) -> list[dict[str, Any]]:
    """Run both papers' experiments, store their records, and write the page `results/report.html`.

    It goes on where it last stopped. An experiment is left out, with a warning, if its data cannot be had, or if it
    needs the `papers` extra and that is not installed.

    Args:
        origin: A folder that holds the data sets, in place of downloading them.
        synthetic: Whether to use synthetic data only, which needs no network.
        full: Whether to rank the synthetic market with five seeds and not one, and to time the solvers against size.
        seed: The seed of the folds, and the first seed of the markets.
        jobs: Threads, or local Dask workers. The default is one for each core.
        scheduler: The address of a Dask cluster to work on, or `local` to start one.
        workspace: The folder to store data, records and the page in. By default, FAIRREC_WORKSPACE or else the
            current one.

    Returns:
        The records, as `cross_validate` and `rank` give them. `report` sets them beside the published figures.

    Example:
        >>> records = fairrec.reproduce(synthetic=True, workspace="papers")
    """
    done = run_reproduction(
        Workspace.at(workspace), None, optional_path(origin), synthetic, full, seed, jobs, scheduler
    )
    done.warn_of_skipped()
    return list(to_json(done.records))


@dataclass(frozen=True)
class Reproduced:
    """What came of the experiments."""

    records: list[Record]
    skipped: dict[str, str]
    """Each experiment that was left out, with the reason."""
    page: Path

    def warn_of_skipped(self) -> None:
        """Give each reason once, after the experiments that were left out for it."""
        by_reason = defaultdict(list)
        for name, reason in self.skipped.items():
            by_reason[reason].append(name)
        for reason, names in by_reason.items():
            notices.warn("skipped-experiments", f"Skipped {', '.join(names)}: {reason}", len(names))


def run_reproduction(
    workspace: Workspace,
    command: str | None,
    origin: Path | None,
    synthetic: bool,
    full: bool,
    seed: int,
    jobs: int | None,
    scheduler: str | None,
) -> Reproduced:
    """Carry out `reproduce`, and note the command line, if there is one, in each new record."""
    require(not (origin and synthetic), f"Give {setting('origin')} or {setting('synthetic', True)}, not both.")
    require_seed(seed)
    if origin and not origin.is_dir():
        raise FairrecError(f"There is no folder {origin}. Give {setting('origin')} the one that holds the data sets.")
    with Threads(jobs) as threads, open_pool(jobs, scheduler) as pool:
        work = Reproduction(workspace, RecordStore(workspace, command), pool, seed)
        if synthetic:
            text = f"{setting('synthetic', True)} leaves out the real data: {', '.join(REAL_DATA)}."
            notices.note("synthetic-only", text, len(REAL_DATA))
            work.rate_synthetic_task()
        else:
            work.rate_real_tasks(origin)
        work.rank_synthetic_market(PAPER_SEEDS if full else 1)
        if full:
            work.time_solvers()
        if not synthetic:
            work.rank_delicious(origin, threads)
    records, page = with_mae_differences(work.results), (workspace.results / "report.html").resolve()
    write_text(page, FORMATS["html"].render(records))
    return Reproduced(records, work.skipped, page)
