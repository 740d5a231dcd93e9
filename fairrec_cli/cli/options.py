"""Flags that several commands share. Nothing heavy is imported here, so that `--help` is instant."""

from collections.abc import Callable
from dataclasses import fields
from functools import reduce, wraps
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from ..tables.columns import Layout
from ..tables.locations import is_uri, path_or_uri
from . import console

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(path_type=Path)


class _FileOrUri(click.Path):
    """A `Path` would lose a slash of `s3://`, so a URI stays text."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return path_or_uri(value) if is_uri(value) else super().convert(value, param, ctx)


TABLE = _FileOrUri(path_type=Path)
POSITIVE = click.IntRange(min=1)


def combine(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, decorate: decorate(inner), reversed(decorators), command)


def names_in(module: str, table: str, *others: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Complete from one of the library's tables, which is loaded only then."""
    return lambda _context, _option, typed: [
        name for name in (*others, *getattr(import_module(f"fairrec_cli.{module}"), table)) if name.startswith(typed)
    ]


def _remember_workspace(context: click.Context, _option: click.Parameter, folder: Path | None) -> None:
    if folder is not None:
        context.meta["workspace"] = folder


def _start_reporting(context: click.Context, _option: click.Parameter, quiet: bool) -> None:
    context.with_resource(console.reporting(quiet, getattr(context.command, "notes_in_result", False)))


workspace = click.option(
    "--workspace",
    type=click.Path(file_okay=False, path_type=Path),
    callback=_remember_workspace,
    expose_value=False,
    help="Folder of datasets/ and results/. Default: FAIRREC_WORKSPACE, or else the current one.",
)
seed = click.option("--seed", type=click.IntRange(0, 2**63 - 1), default=0, metavar="N", help="Default: 0.")
jobs = click.option("--jobs", type=POSITIVE, metavar="N", help="Threads or local workers. Default: every core.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, or start one: local.")
threshold = click.option(
    "--threshold",
    type=float,
    metavar="X",
    help="Split a numeric sensitive column: up to and including X, and over.",
)
filler = click.option(
    "--filler",
    multiple=True,
    metavar="X",
    help="A number such as -999 that stands for a missing score, or none if every score is real.",
)
fit_small_groups = click.option(
    "--fit-small-groups", is_flag=True, help="Also fit a map to groups of under 30 rows, or at most ten users or items."
)
require = click.option(
    "--require",
    multiple=True,
    metavar="'KEY<=X'",
    help="Exit with 3 if a figure of the JSON misses this limit, or 'KEY>=X'. Repeat it for several.",
)
rules = click.option(
    "--rules", type=FILE, metavar="FILE", help="A TOML file of caps, minimums and pins. Exit with 3 if one is missed."
)
exclude = click.option(
    "--exclude",
    type=TABLE,
    multiple=True,
    metavar="FILE",
    help="Never show these pairs of user, item, or with an item column alone, these items. May be repeated.",
)
held_out = click.option("--held-out", type=TABLE, metavar="FILE", help="What users went on to choose: user, item.")
weight = click.option(
    "--weight", metavar="COLUMN", help="The column of the user attributes that says how often each list is seen."
)
groups = click.option(
    "--sensitive", multiple=True, metavar="COLUMN", help="Groups of users or items. Repeat it to cross them."
)
user_attributes = click.option(
    "--user-attributes", type=TABLE, metavar="FILE", help="A table with a row for each user."
)
item_attributes = click.option(
    "--item-attributes", type=TABLE, metavar="FILE", help="A table with a row for each item."
)
attributes = combine(user_attributes, item_attributes)
common = combine(
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    click.option(
        "--quiet",
        is_flag=True,
        expose_value=False,
        callback=_start_reporting,
        help="Keep standard error to warnings.",
    ),
    workspace,
)


def layout(*roles: str) -> Decorator:
    """Add the flags of a command that reads a table, and pass them on as one `layout`."""

    def gather(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def gathered(**arguments: Any) -> Any:
            given = {field.name: arguments.pop(field.name, None) for field in fields(Layout)}
            return command(layout=Layout(**given), **arguments)

        return gathered

    return combine(
        click.option("--encoding", metavar="NAME", help="Of text files. Default: UTF-8, UTF-16 or Windows-1252."),
        click.option("--separator", metavar="MARK", help="Between columns, such as ';', 'tab' or '::'."),
        click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
        *(click.option(f"--{role}-column", metavar="NAME", help="By name, or number.") for role in roles),
        gather,
    )


def training(grid: bool) -> Decorator:
    """Add the flags that choose `TrainingSettings`."""
    repeat = " Repeat for a grid." * grid
    return combine(
        click.option("--factors", type=int, multiple=True, metavar="K", help="Latent factors." + repeat),
        click.option("--reg", type=float, multiple=True, metavar="L", help="Regularisation, lambda." + repeat),
        click.option("--eta", type=float, multiple=True, metavar="E", help="The penalty's weight: 100." + repeat),
        click.option(
            "--strength",
            type=float,
            multiple=True,
            metavar="X",
            help="Of ldt or quantile, 0 to 1: 1." + repeat,
        ),
        click.option("--epochs", type=int, metavar="N", help="Default: 30, or 60 below 200,000 ratings."),
        click.option("--learning-rate", type=float, metavar="X", help="The first step's size. Default: 0.04."),
        click.option("--tune", is_flag=True, help="Pick factors and reg on validation data, among any given."),
        click.option("--clip", is_flag=True, help="Keep predictions within the rating scale."),
    )


def exposure(default: str | None) -> Decorator:
    """Add `--exposure`. Without a default, the job chooses one by the source of its scores."""
    usual = default or "log, or inverse for the papers' experiments"
    return click.option(
        "--exposure",
        default=default,
        metavar="CURVE",
        shell_complete=names_in("measure.impressions", "CURVES"),
        help="How attention falls with the position: inverse, log, exp, flat, or measured, such as 1,0.62,0.45. "
        f"Default: {usual}.",
    )


def rating_method(**settings: Any) -> Decorator:
    return click.option(
        "--method",
        metavar="M",
        shell_complete=names_in("rating.methods", "METHODS"),
        help="baseline, mean-matching, ldt, shared, bhattacharyya, mutual-information or quantile."
        + " Repeat it, or say all. Default: the first three." * settings.get("multiple", False),
        **settings,
    )
