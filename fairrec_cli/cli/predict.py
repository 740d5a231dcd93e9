"""`fairrec predict`."""

import sys
from pathlib import Path

import click

from ..runtime import progress
from ..tables.columns import Layout
from . import console, options


@click.command()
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
    from ..rating.model import read_model
    from ..tables.writing import require_table_path, write_delimited, write_table

    if output:
        require_table_path(output)
    fitted = read_model(model)
    progress.note(f"Model: {fitted.about['method']}, trained on {fitted.about['task']}")
    table = fitted.predict(pairs, layout)
    if output:
        write_table(output, [table])
        progress.note(f"Wrote {len(table):,} predictions to {output}.")
    if as_json:
        console.print_json(table.to_pylist())
    elif not output:
        write_delimited(sys.stdout.buffer, [table], ",")
