"""`fairrec train`."""

from pathlib import Path
from typing import Any

import click

from ..runtime.errors import require
from . import console, context, options
from .command import Command


@click.command(cls=Command)
@click.argument("task", required=False)
@options.rating_method(required=True)
@options.training(grid=False)
@click.option("--output", type=options.FILE, required=True, metavar="MODEL", help="Save the model here.")
@options.seed
@options.common
def train(task: str | None, method: str, output: Path, seed: int, as_json: bool, **choices: Any) -> None:
    """Train one method on all of a task's ratings, and save it.

    \b
    Example:
      fairrec train --method quantile --output model.npz
    """
    from ..api.task import Task
    from ..api.train import train_model
    from ..tables.files import is_standard_output

    piped = is_standard_output(output)
    require(not (piped and as_json), "--json and --output cannot both go to standard output.")
    summary = train_model(Task(context.task(task)), method, choices, seed, output).summary
    if as_json:
        console.print_json(summary)
    else:
        sizes = f"K={summary.params['factors']}, reg={summary.params['reg']:g}"
        click.echo(f"Saved {method} ({sizes}) of {summary.task} to {output}.", err=piped)
