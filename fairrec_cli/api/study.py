"""Compare methods over grids and seeds, from one file."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ..data.workspace import Workspace
from ..report.study import OUTPUTS, figure_rows, write_study
from ..runtime import notices
from ..runtime.cluster import open_pool
from ..runtime.pool import Threads
from ..study.file import naming_keys, read_study
from ..study.frontier import Frontier, with_frontiers
from ..study.lists import StudyMarket
from ..study.record import StudyFolder
from ..study.results import StudyResults
from ..study.running import StudyRunner
from ..tables.files import make_folder, require_outputs
from .study_plan import plan_study

if TYPE_CHECKING:
    import pandas as pd


def study(
    file: str | PathLike[str],
    output: str | PathLike[str],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    workspace: str | PathLike[str] | None = None,
) -> "pd.DataFrame":
    """Run every method of a study's file, at every setting and seed, and write the table, the plot and the page.

    It runs the code that the file names, and goes on where it last stopped. If a method fails, everything else is
    written, and then a `FairrecError` names it.

    Args:
        file: The study, in TOML.
        output: The folder to write to.
        jobs: Threads, or local Dask workers. The default is one for each core.
        scheduler: The address of a Dask cluster to work on, or `local` to start one.
        workspace: The folder that holds the study's task. By default, FAIRREC_WORKSPACE or else the current one.

    Returns:
        The rows of `figures.csv`: one for each `method`, `params` and `seed`, with a column for each figure.

    Example:
        >>> figures = fairrec.study("study.toml", "comparison")
        >>> figures.groupby(["method", "params"]).provider_gini.mean()
    """
    import pandas as pd

    results = run_study(Path(file), Path(output), Workspace.at(workspace), None, jobs, scheduler)
    for notice in results.method_notices:
        notices.give(notice)
    results.require_no_failure()
    return pd.DataFrame(figure_rows(results))


def run_study(
    path: Path, output: Path, workspace: Workspace, command: str | None, jobs: int | None, scheduler: str | None
) -> StudyResults:
    """Carry out a study, and write its files. A method's failure is among the results."""
    with naming_keys(), Threads(jobs) as threads:
        file = read_study(path)
        with open_pool(jobs, scheduler) as pool:
            with notices.collecting() as of_inputs:
                data, settings = plan_study(file, workspace, threads, pool)
            make_folder(output, "output")
            require_outputs([output / name for name in OUTPUTS], [path, *file.inputs])
            runner = StudyRunner(data, pool, StudyFolder(output), command)
            attempts, frontiers = runner.run_all(settings), list[Frontier]()
            if isinstance(data[0], StudyMarket):
                attempts, frontiers = with_frontiers(attempts, cast("Sequence[StudyMarket]", data), runner)
    results = StudyResults(file, data[0].terms, attempts, frontiers, sorted(of_inputs))
    write_study(results, runner.folder)
    return results
