"""Run the suites, and print each one's figures beside their targets as a Markdown table."""

import platform
import re
import tempfile
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

import click
import psutil

from . import ranking, rating, responsiveness, scale, tables

SUITES = {
    "ranking": ranking.suite,
    "rating": rating.suite,
    "tables": tables.suite,
    "many-ratings": scale.many_ratings,
    "many-users": scale.many_users,
    "responsiveness": responsiveness.suite,
}
PACKAGES = ("fairrec", "numpy", "numba", "pyarrow", "torch", "cvxpy", "cornac", "scikit-surprise")


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option(
    "--data",
    required=True,
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="ml-1m.zip, or a folder that holds it.",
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
