"""`fairrec train`."""

from pathlib import Path
from typing import Any

import click

from . import console, context, options
from .command import Command


@click.command(cls=Command)
@click.argument("task", required=False)
@options.rating_method(required=True)
@options.training(grid=False)
@options.fit_small_groups
@click.option(
    "--without-fold", type=int, metavar="N", help="Leave out this fold of `run`, for the model that it tested."
)
@click.option("--folds", type=int, metavar="N", help="With --without-fold. Default: 5.")
@click.option("--output", type=options.FILE, required=True, metavar="MODEL", help="Save the model here.")
@options.seed
@options.common
def train(task: str | None, output: Path, as_json: bool, **settings: Any) -> None:
    """Train one method on a task's ratings, and save it.

    \b
    Example:
      fairrec train --method quantile --output model.npz
    """
    from ..api.train import train as train_model
    from ..tables.files import require_outputs

    piped = console.pipes_a_file(as_json, output)
    require_outputs([output])
    model = train_model(context.task(task), **settings)
    model.save(output)
    summary = model.summary()
    if as_json:
        console.print_json(summary)
    else:
        sizes = f"K={summary['params']['factors']}, reg={summary['params']['reg']:g}"
        click.echo(f"Saved {summary['method']} ({sizes}) of {summary['task']} to {output}.", err=piped)
