"""`report` on 1,000 stored records against 100, in every format. Start-up, which would flatter it, is left out.

The records are copies of real ones under other settings: half of `run`, and half of `rank`. They are stored once as
a single long grid, where comparing each with the others would show, and once spread over ever more tasks.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from .measure import Row, isolated, ratio, timed

FEW, MANY = 100, 1000
_PER_TASK = {"in one grid": MANY, "over many tasks": 50}
_FORMATS = ("table", "markdown", "latex", "csv", "json", "html")
_REPEATS = 3


def suite(data: Path) -> Iterator[Row]:
    isolated(write_workspaces)
    for shape in _PER_TASK:
        for form, (few, many) in isolated(report_seconds, shape).items():
            yield ratio(f"`report --format {form}`, {shape}: {MANY:,} records over {FEW}", many, few, most=13)


def write_workspaces() -> None:
    """Write a workspace for each shape and number of records."""
    import numpy as np

    import fairrec_cli as fairrec
    from fairrec_cli.data.records import RecordStore
    from fairrec_cli.data.workspace import Workspace
    from fairrec_cli.report.report import KINDS
    from fairrec_cli.runtime.results import from_json

    runs = fairrec.cross_validate(fairrec.prepare("synthetic", users=200, items=50), ["baseline", "quantile"])
    ranks = fairrec.rank(np.random.default_rng(0).random((200, 50)), keep_utility=0.95).records[1::-1]
    for shape, per_task in _PER_TASK.items():
        for count in FEW, MANY:
            store = RecordStore(Workspace.at(f"{shape} {count}"))
            for (reference, varied), name in (runs, "strength"), (ranks, "keep_utility"):
                for number in range(count // 2):
                    task, step = divmod(number, per_task)
                    record = from_json(KINDS[varied["kind"]], varied if step else reference)
                    if step:
                        record = replace(record, params=record.params | {name: 1 - step / MANY})
                    if step and record.kind == "run":
                        record = replace(record, default_settings=False)
                    elif step:
                        record = replace(record, problem=replace(record.problem, keep_utility=1 - step / MANY))
                    store.keep(replace(record, task=f"task-{task}"))


def report_seconds(shape: str) -> dict[str, tuple[float, float]]:
    """Return each format's time on the few records and on the many, after a run that loads its libraries."""
    from fairrec_cli.api.report import report

    seconds = {}
    for form in _FORMATS:
        few, many = (partial(report, format=form, workspace=f"{shape} {count}") for count in (FEW, MANY))
        few()
        seconds[form] = timed(few, _REPEATS)[0], timed(many, 1 if form == "html" else _REPEATS)[0]
    return seconds
