"""Run the suites, and print each one's figures beside their targets as a Markdown table."""

import platform
import re
import tempfile
from contextlib import chdir
from functools import partial
from importlib.metadata import version
from pathlib import Path

import click
import psutil

from . import (
    click_log,
    evaluate,
    lists,
    partitions,
    ranking,
    rating,
    report,
    responsiveness,
    rules,
    scale,
    serving,
    serving_clicks,
    serving_grocer,
    tables,
    verdicts,
    welfare,
    whole_ranking,
)

SUITES = {
    "ranking": ranking.suite,
    "whole-ranking": whole_ranking.suite,
    "welfare": welfare.suite,
    "lists": lists.suite,
    "rules": rules.suite,
    **{f"cvxpy-{name}": partial(welfare.convex_suite, name) for name in welfare.WELFARES},
    "welfare-million": welfare.million_suite,
    "evaluate": evaluate.suite,
    "evaluate-groups": evaluate.many_groups_suite,
    "click-log": click_log.suite,
    "verdicts": verdicts.suite,
    "rating": rating.suite,
    "tables": tables.suite,
    "report": report.suite,
    "many-ratings": scale.many_ratings,
    "many-users": scale.many_users,
    "partitions": partitions.suite,
    "ten-million": partitions.ten_million_suite,
    "responsiveness": responsiveness.suite,
    "serving": serving.suite,
    "serving-clicks": serving_clicks.suite,
    "serving-grocer": serving_grocer.suite,
}
PACKAGES = (
    "fairrec",
    "numpy",
    "numba",
    "pyarrow",
    "torch",
    "cvxpy",
    "ortools",
    "cornac",
    "scikit-surprise",
    "pytrec_eval-terrier",
    "ir_measures",
)


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option(
    "--data",
    required=True,
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="A folder that holds ml-1m.zip, clicks/ and grocer/.",
)
def main(suites: tuple[str, ...], data: Path) -> None:
    """Measure fairrec on Linux, on two cores. Without SUITES, all of them run."""
    process = psutil.Process()
    process.cpu_affinity(process.cpu_affinity()[:2])
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    click.echo(
        f"{model[1] if model else platform.machine()}, {len(process.cpu_affinity())} cores, "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB. Python {platform.python_version()}, "
        + ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    )
    for name in suites or SUITES:
        click.echo(f"\n## {name}\n\n| Measure | From | Figure | Target |\n| --- | --- | ---: | --- |")
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for row in SUITES[name](data):
                click.echo(row.markdown())


if __name__ == "__main__":
    main()
