"""`fairrec train`."""

from pathlib import Path
from typing import Any

import click

from . import console, context, options


@click.command()
@click.argument("task", required=False)
@options.rating_method(required=True)
@options.training(grid=False)
@click.option("--output", type=options.FILE, required=True, metavar="MODEL", help="Save the model here.")
@options.seed
@options.common
def train(task: str | None, method: str, output: Path, seed: int, as_json: bool, **training: Any) -> None:
    """Train one method on all of a task's ratings, and save it.

    \b
    Example:
      fairrec train --method quantile --output model.npz
    """
    from ..rating.model import fit_model, save_model
    from ..rating.training import Training
    from ..tables.files import require_writable

    require_writable(output)
    model = fit_model(context.task(task), method, Training(**training), seed)
    save_model(model, output)
    if as_json:
        console.print_json(model.about)
    else:
        params = model.about["params"]
        click.echo(
            f"Saved {method} (K={params['factors']}, reg={params['reg']:g}) of {model.about['task']} to {output}."
        )
