"""What every command does beyond Click's own: its help has headings, and it passes no file over."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import click

_SHARED_HEADINGS = {"--encoding": "Reading tables"} | dict.fromkeys(("--seed", "--jobs", "--json"), "Running")


class Command(click.Command):
    """A command whose help has sections. `headings` gives the heading that starts at a flag, and the first is Options.

    With `notes_in_result`, its records keep the notes and its tables show them, so they stay off standard error.
    """

    def __init__(
        self,
        *arguments: Any,
        headings: Mapping[str, str] | None = None,
        notes_in_result: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(*arguments, **settings)
        self.notes_in_result = notes_in_result
        self.headings = {**(headings or {}), **_SHARED_HEADINGS}

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click keeps the last value of a flag that is given twice. That must not pass a file over in silence."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for flag, times in Counter(given).items():
            takes_one_file = isinstance(flag.type, click.Path) and flag.type.file_okay and not flag.multiple
            if times > 1 and takes_one_file and not ctx.resilient_parsing:
                raise click.UsageError(f"{flag.opts[0]} takes one file. Give it once, and join any tables first.", ctx)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        heading = "Options"
        listed: dict[str, list[tuple[str, str]]] = {name: [] for name in (heading, *self.headings.values())}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (line := parameter.get_help_record(ctx)):
                heading = self.headings.get(parameter.opts[0], heading)
                listed[heading].append(line)
        for heading, lines in listed.items():
            if lines:
                with formatter.section(heading):
                    formatter.write_dl(lines)
