"""Show stored results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Literal

from ..data.records import Record
from ..data.workspace import Workspace
from ..report.recommendation import USUAL_MARGIN
from ..report.report import FORMATS, read_records, render_page, with_mae_differences, write_figures
from ..runtime import notices, progress
from ..runtime.errors import FairrecError, job, look_up, require, setting
from ..tables.files import is_standard_output, make_folder, require_outputs, write_text
from .keywords import optional_path


def report(
    tasks: str | Sequence[str] = (),
    *,
    format: Literal["table", "markdown", "latex", "csv", "json", "html"] | None = None,
    output: str | PathLike[str] | None = None,
    figures: str | PathLike[str] | None = None,
    margin: float | None = None,
    workspace: str | PathLike[str] | None = None,
) -> str:
    """Show the records that are stored in a workspace, beside the published figures. Nothing is computed again.

    Args:
        tasks: The name of a task, of a market or of evaluated lists, or several. By default, all are shown.
        format: `table`, `markdown`, `latex`, `csv`, `json` or `html`. By default, the one that `output`'s extension
            stands for, or else `table`.
        output: A file to write the report to.
        figures: A folder to write each figure to, as PDF and as PNG.
        margin: The share of held-out NDCG that the lists which the page recommends may lose. The default is 0.05.
        workspace: The folder that the records were stored in. By default, FAIRREC_WORKSPACE or else the current one.

    Returns:
        The report, as text in that format.

    Example:
        >>> fairrec.evaluate("served.csv", item_attributes="items.csv", workspace="shop")
        >>> page = fairrec.report(output="report.html", workspace="shop")
    """
    names = [tasks] if isinstance(tasks, str) else tasks
    return make_report(
        Workspace.at(workspace), names, format, optional_path(output), optional_path(figures), margin
    ).text


@dataclass(frozen=True)
class Report:
    """Some records, and the name of the format to show them in."""

    records: Sequence[Record]
    form: str
    render: Callable[[Sequence[Record]], str]

    @cached_property
    def text(self) -> str:
        """The whole report."""
        return self.render(self.records)


def make_report(
    workspace: Workspace,
    tasks: Sequence[str],
    form: str | None,
    output: Path | None,
    figures: Path | None,
    margin: float | None,
) -> Report:
    """Write the report and its figures where they are asked for, and return the report."""
    by_suffix = {one.suffix: name for name, one in FORMATS.items()}
    form = form or by_suffix.get(output.suffix.lower() if output else "", "table")
    render = look_up(FORMATS, form, "format").render
    if margin is not None:
        require(0 <= margin < 1, f"{setting('margin')} is a share from 0 to below 1, such as 0.02 for 2%.")
        if form != "html":
            notices.no_effect(setting("margin"), "only the page recommends lists")
    if figures:
        make_folder(figures, "figures")
    if output:
        require_outputs([output], _stored_files(workspace))
    records = _records_of(workspace, tasks, newest_first=form == "html")
    if form == "html":
        render = partial(render_page, log=workspace.runs(), margin=USUAL_MARGIN if margin is None else margin)
    made = Report(records, form, render)
    if output:
        write_text(output, made.text)
        if not is_standard_output(output):
            progress.say(f"Wrote {output}.")
    if figures:
        progress.say(f"Wrote {len(list(write_figures(made.records, figures)))} files to {figures}.")
    return made


def _stored_files(workspace: Workspace) -> list[Path]:
    """Return the workspace's data sets and records. A JSON array among the records is only an earlier report."""
    records = [path for path in workspace.record_paths() if not _holds_array(path)]
    return records + [path for path in workspace.datasets.rglob("*") if path.is_file()]


def _holds_array(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(1) == b"["
    except OSError:
        return False


def _records_of(workspace: Workspace, tasks: Sequence[str], newest_first: bool) -> list[Record]:
    """Return the stored records of some tasks, or without any of all."""
    records = read_records(workspace, newest_first)
    stored = {record.task for record in records}
    if unknown := [task for task in tasks if task not in stored]:
        known = ", ".join(sorted(stored)) or "nothing"
        raise FairrecError(f"There are no results for {unknown[0]!r}. There are for: {known}.")
    if not records:
        raise FairrecError(
            f"There are no results in {workspace.results}. "
            f"Make some with {job('evaluate')}, {job('rank')} or {job('run')}."
        )
    return with_mae_differences([record for record in records if not tasks or record.task in tasks])
