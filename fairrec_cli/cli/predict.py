"""`fairrec predict`."""

from pathlib import Path

import click

from ..runtime import progress
from ..runtime.errors import require
from ..tables.columns import Layout
from . import console, options
from .command import Command


@click.command(cls=Command)
@click.argument("model", type=options.FILE)
@click.argument("pairs", type=options.FILE)
@click.option("--output", type=options.FILE, help="Write the table here. Default: CSV on standard output.")
@options.layout("user", "item")
@options.common
def predict(model: Path, pairs: Path, output: Path | None, layout: Layout, as_json: bool) -> None:
    """Add a saved model's prediction to each row of PAIRS.

    \b
    Example:
      fairrec predict model.npz pairs.csv --output predicted.csv
    """
    from ..api.train import predict_pairs
    from ..tables.files import is_standard_output
    from ..tables.values import json_rows

    to_file = output is not None and not is_standard_output(output)
    require(to_file or not (as_json and output), "--json and --output cannot both go to standard output.")
    table = predict_pairs(model, pairs, layout, output if to_file or as_json else Path("-"))
    if to_file:
        progress.say(f"Wrote {len(table):,} predictions to {output}.")
    if as_json:
        console.print_json(json_rows(table))
