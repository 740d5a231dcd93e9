"""`fairrec reproduce`."""

from pathlib import Path

import click

from ..runtime import progress
from ..runtime.errors import require
from . import console, context, options


@click.command()
@click.option("--from", "origin", type=options.FILE, metavar="FOLDER", help="Find the data sets here; download none.")
@click.option("--synthetic", is_flag=True, help="Use synthetic ratings only, offline.")
@click.option("--full", is_flag=True, help="Rank with five seeds, and time the solvers against size.")
@options.seed
@options.jobs
@options.scheduler
@options.common
def reproduce(
    origin: Path | None,
    synthetic: bool,
    full: bool,
    seed: int,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Run both papers' experiments, and write the report.

    It takes every task of Table 2 whose data it can get, and goes on where it last stopped.

    \b
    Example:
      fairrec reproduce --synthetic
    """
    from ..evaluation.record_store import with_mae_differences
    from ..papers.reproduce import Reproduction
    from ..reporting.report import FORMATS, tables
    from ..reporting.terminal import print_tables
    from ..runtime.cluster import open_pool
    from ..tables.files import write_text

    require(not (origin and synthetic), "Give --from or --synthetic, not both.")
    workspace = context.workspace()
    with open_pool(jobs, scheduler) as pool:
        work = Reproduction(workspace, pool, seed, context.record_store())
        work.run(origin, synthetic, full)
    records = with_mae_differences(work.results)
    page = (workspace.results / "report.html").resolve()
    write_text(page, FORMATS["html"](records))
    reasons = dict.fromkeys(work.skipped.values())
    closing = [
        f"Skipped {', '.join(t for t, r in work.skipped.items() if r == reason)}: {reason}" for reason in reasons
    ]
    closing.append(f"The report, with figures: {page}")
    if as_json:
        console.print_json(records)
        for line in closing:
            progress.note(line)
    else:
        print_tables(tables(records, intervals=False))
        click.echo("\n" + "\n".join(closing))
