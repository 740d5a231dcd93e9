"""Results to standard output. Progress and notices to standard error, with bars only on a terminal."""

import json
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

import click

from ..runtime import errors, notices, progress
from ..tables.files import is_standard_output

LIMIT_MISSED = 3
_SECONDS_BETWEEN_LINES = 10


class Flags:
    """Writes `--keep-utility 0.95` and `fairrec adjust`."""

    def setting(self, name: str, value: object) -> str:
        flag = errors.flag_of(name)
        return flag if value is None or value is True else f"{flag} {value}"

    def job(self, name: str) -> str:
        return f"`fairrec {name}`"


class _Messages(logging.Handler):
    """Prints lines of progress, and notices with their level."""

    def __init__(self, shows_notes: bool) -> None:
        super().__init__()
        self.shows_notes = shows_notes

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if notice := getattr(record, "notice", None):
            if notice.level == "note" and not self.shows_notes:
                return
            text = f"{notice.level.capitalize()}: {text}"
        if sys.stderr.isatty():
            from tqdm import tqdm

            tqdm.write(text, sys.stderr)
        else:
            click.echo(text, err=True)


class _Bar:
    def __init__(self, title: str, steps: int | None) -> None:
        from tqdm import tqdm

        layout = None if steps else "{desc} [{elapsed}{postfix}]"
        self.bar = tqdm(desc=title, total=steps, leave=False, delay=0.5, miniters=0, bar_format=layout)
        self.lock = Lock()

    def advance(self, steps: int, status: str) -> None:
        with self.lock:
            if status:
                self.bar.set_postfix_str(status, refresh=False)
            self.bar.update(steps)

    def close(self) -> None:
        self.bar.close()


class _Lines:
    """For a log: a plain line now and then."""

    def __init__(self, title: str, steps: int | None) -> None:
        self.title, self.steps, self.done, self.last = title, steps, 0, time.monotonic()

    def advance(self, steps: int, status: str) -> None:
        self.done += steps
        if time.monotonic() - self.last > _SECONDS_BETWEEN_LINES:
            self.last = time.monotonic()
            count = f"{self.done} of {self.steps} done" if self.steps else ""
            progress.say(f"{self.title}: {', '.join(filter(None, (count, status))) or self.done}")

    def close(self) -> None:
        """There is nothing to erase."""


@contextmanager
def reporting(quiet: bool, notes_in_result: bool) -> Iterator[None]:
    """Show the library's notices and progress while a command runs, with settings named as flags."""
    logger, handler = notices.LOGGER, _Messages(shows_notes=not notes_in_result)
    logger.addHandler(handler)
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    token = progress.open_display.set(None if quiet else _Bar if sys.stderr.isatty() else _Lines)
    spelled = errors.spelling.set(Flags())
    try:
        with notices.collecting():
            yield
    finally:
        errors.spelling.reset(spelled)
        progress.open_display.reset(token)
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


def print_json(result: object) -> None:
    """Print a result, or a list of them, as strict JSON."""
    from ..runtime.results import to_json

    click.echo(json.dumps(to_json(result)))


def pipes_a_file(as_json: bool, *outputs: Path | None) -> bool:
    """Say whether one of the files goes to standard output, where no result may then be printed."""
    piped = any(map(is_standard_output, outputs))
    errors.require(not (piped and as_json), "--json and a file cannot both go to standard output. Name a file.")
    return piped


def exit_if_missed(misses: Sequence[str]) -> None:
    """Name each limit that is missed, and exit with 3 if any is."""
    if misses:
        click.echo("\n".join(misses), err=True)
        raise click.exceptions.Exit(LIMIT_MISSED)
