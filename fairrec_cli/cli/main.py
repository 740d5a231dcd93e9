"""The `fairrec` command, and how every failure becomes one message and an exit code."""

import atexit
import gc
import os
import shlex
import signal
import socket
import sys
import threading
import time
from typing import Any

import click

from .. import __version__
from ..runtime.errors import FairrecError, RulesConflictError, UsageError
from ..tables.locations import without_secrets
from . import adjust, audit, evaluate, options, predict, prepare, rank, report, reproduce, rerank, run, study, train
from .console import LIMIT_MISSED

_COMMANDS = {
    "Your own recommender": (evaluate.evaluate, rank.rank, rerank.rerank, audit.audit, adjust.adjust, report.report),
    "Research": (study.study, reproduce.reproduce),
    "Models of ratings": (prepare.prepare, run.run, train.train, predict.predict),
}
_GRACE_SECONDS = 1.2
_telling_of_interrupt = threading.RLock()
_interrupt_is_told = threading.Event()


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in _COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(str(command.name), command.get_short_help_str(90)) for command in commands])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["command"] = os.fsencode(shlex.join(["fairrec", *map(without_secrets, args)])).decode(errors="replace")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            _tell_of_interrupt()
            raise click.exceptions.Exit(1) from None
        except Exception as error:
            if os.environ.get("FAIRREC_DEBUG"):
                raise
            raise _explained(error) from error


class _Conflict(click.ClickException):
    exit_code = LIMIT_MISSED


def _explained(error: Exception) -> click.ClickException:
    if isinstance(error, UsageError):
        return click.UsageError(str(error))
    if isinstance(error, RulesConflictError):
        return _Conflict(str(error))
    if isinstance(error, FairrecError):
        return click.ClickException(str(error))
    if isinstance(error, MemoryError):
        return click.ClickException("This needs more memory than the limit allows. Use less data, or fewer --jobs.")
    if isinstance(error, OSError):
        return click.ClickException(f"{error}. Check the path, its rights and the disk's space.")
    return click.ClickException(f"fairrec failed unexpectedly: {error!r}. FAIRREC_DEBUG=1 shows where.")


@click.group(
    cls=_Program,
    commands=[command for commands in _COMMANDS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="fairrec")
@options.workspace
def fairrec() -> None:
    """Fair recommendation: ratings that are independent of a sensitive feature, and rankings that are
    fair to items and sellers.

    \b
    Example:
      fairrec reproduce --synthetic
    """


def _tell_of_interrupt() -> None:
    with _telling_of_interrupt:
        click.ClickException("Interrupted. Finished results are kept.").show()
        _interrupt_is_told.set()


def _end_soon_after_interrupt() -> None:
    """Ctrl-C unwinds as usual. If a compiler or a cluster holds out, end the process anyway: files stay whole."""
    # Python's helper process frees what a local cluster then leaves behind, and need not say so.
    os.environ["PYTHONWARNINGS"] = f"{os.environ.get('PYTHONWARNINGS', '')},ignore:resource_tracker".lstrip(",")
    listener, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.fileno())

    def watch() -> None:
        with listener, bell:
            while signal.SIGINT not in listener.recv(1):
                pass
            time.sleep(_GRACE_SECONDS)
            _telling_of_interrupt.acquire()  # for good, so that the command cannot say it a second time
            try:
                if not _interrupt_is_told.is_set():
                    _tell_of_interrupt()
            finally:
                os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    _end_soon_after_interrupt()
    # fairrec has threads of its own, and idle BLAS threads would spin on the same cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The libraries make many objects that last, and collecting among them would slow the start and the end.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.setswitchinterval(0.0005)  # a thread that is back from a short kernel would wait 5 ms for the interpreter
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    fairrec(prog_name="fairrec")
