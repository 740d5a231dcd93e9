"""`fairrec audit`."""

from typing import Any

import click

from . import console, options
from .command import Command


@click.command(cls=Command)
@click.argument("scores", type=options.FILE)
@click.option(
    "--sensitive", required=True, multiple=True, metavar="COLUMN", help="The column of groups. Repeat to cross several."
)
@options.threshold
@options.attributes
@click.option("--unit", metavar="COLUMN", help="Whose group it is. Default: the user or item, whichever keeps to one.")
@click.option("--by", metavar="COLUMN", help="Also audit each value of this column apart.")
@click.option("--max-ks", type=float, metavar="X", help="Exit with 3 if KS is above this: with --by, for any value.")
@click.option("--skip-missing", is_flag=True, help="Leave out and count rows that lack a score, a group or an id.")
@options.filler
@options.layout("user", "item", "rating", "score")
@options.seed
@options.jobs
@options.common
def audit(as_json: bool, **given: Any) -> None:
    """Measure how much any recommender's scores depend on a group.

    \b
    Example:
      fairrec audit scores.csv --sensitive gender
    """
    from ..api.audit import AuditJob, run_audit
    from ..fairness.wording import limit_verdict
    from ..report.audit import audit_tables
    from ..report.render import print_tables
    from ..report.table import printable

    result = run_audit(AuditJob(**given))
    if as_json:
        console.print_json(result)
    else:
        print_tables(audit_tables(result))
    if result.exceeded:
        if as_json:  # the tables end with this
            click.echo(printable(limit_verdict(result)), err=True)
        raise click.exceptions.Exit(console.LIMIT_MISSED)
