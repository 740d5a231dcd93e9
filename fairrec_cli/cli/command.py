"""What every command does beyond Click's own: its help lists the flags under headings."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

_SHARED_HEADINGS = {
    "Reading tables": (
        "--encoding",
        "--separator",
        "--decimal",
        "--user-column",
        "--item-column",
        "--rating-column",
        "--score-column",
        "--position-column",
        "--grade-column",
    ),
    "Running": ("--seed", "--jobs", "--scheduler", "--json", "--quiet", "--workspace", "--help"),
}


class Command(click.Command):
    """A command whose help lists each flag under the heading that `headings` gives it, or else under Options.

    With `notes_in_result`, its records keep the notes and its tables show them, so they stay off standard error.
    """

    def __init__(
        self,
        *arguments: Any,
        headings: Mapping[str, Sequence[str]] | None = None,
        notes_in_result: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(*arguments, **settings)
        self.notes_in_result = notes_in_result
        self.headings = {**(headings or {}), **_SHARED_HEADINGS}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        heading_of = {flag: heading for heading, flags in self.headings.items() for flag in flags}
        listed: dict[str, list[tuple[str, str]]] = {heading: [] for heading in ("Options", *self.headings)}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (line := parameter.get_help_record(ctx)):
                listed[heading_of.get(max(parameter.opts, key=len), "Options")].append(line)
        for heading, lines in listed.items():
            if lines:
                with formatter.section(heading):
                    formatter.write_dl(lines)
