"""What every command does beyond Click's own: flags under headings, and a warning for a flag that is given twice."""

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
    """A command whose help lists each flag under the heading that `headings` gives it, or else under Options."""

    def __init__(self, *arguments: Any, headings: Mapping[str, Sequence[str]] | None = None, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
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

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            for flag in self._overridden_flags(args):
                warn_of_repeat(flag)
        return super().parse_args(ctx, args)

    def _overridden_flags(self, arguments: list[str]) -> list[str]:
        """Click keeps the last value of a flag alone, so parse once more as if every flag could be repeated."""
        options = [parameter for parameter in self.params if isinstance(parameter, click.Option)]
        repeatable = [
            click.Option([*option.opts, f"flag_{place}"], multiple=True, nargs=option.nargs)
            for place, option in enumerate(options)
            if not option.is_flag
        ]
        lenient = click.Command(self.name, params=list(repeatable), add_help_option=False)
        given = lenient.make_context(self.name, list(arguments), resilient_parsing=True, ignore_unknown_options=True)
        return [
            option.opts[0]
            for place, option in enumerate(options)
            if not option.multiple and len(set(given.params.get(f"flag_{place}") or ())) > 1
        ]


def warn_of_repeat(flag: str) -> None:
    click.echo(f"Warning: {flag} was given more than once, with different values. Only the last counts.", err=True)
