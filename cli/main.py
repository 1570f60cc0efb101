"""The `hindcast` command: finds the subcommands, and turns failures into exit statuses."""

import atexit
import gc
import io
import os
import pkgutil
import re
import sys
import traceback
import warnings
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from hindcast.cli import commands
from hindcast.cli.output import warn
from hindcast.core.errors import HindcastError, InputError, LogWarning
from hindcast.store.execution.memory import OUT_OF_MEMORY, is_out_of_memory
from hindcast.store.log.database.sqlite import speed_up_nulls
from hindcast.store.log.location import display

_URL = re.compile(r"\w+://.*", re.DOTALL)
BROKEN_PIPE_STATUS = 141  # what a shell reports for SIGPIPE; 1 would read as a finding
CRASH_STATUS = 70  # EX_SOFTWARE, in place of Python's 1
MODULES = {module.name.rstrip("_"): module.name for module in pkgutil.iter_modules(commands.__path__)}


class Commands(TyperGroup):
    """Loads only the command that is asked for."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        # After a misspelt name, load them all so that the nearest can be suggested.
        for name in [cmd_name] if cmd_name in MODULES else MODULES:
            if name not in self.commands:
                self.commands[name] = _load(name)
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in commands.GROUPS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{name:8}", self.get_command(ctx, name).help.splitlines()[0]) for name in names]
                )

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self._arguments = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        try:
            try:
                with warnings.catch_warnings(action="default", category=LogWarning):
                    warnings.showwarning = lambda message, *_: warn(self._without_passwords(str(message)))
                    super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            # Python flushes once more on exit, and would complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(BROKEN_PIPE_STATUS) from None
        except typer.TyperException as error:
            error.message = self._without_passwords(error.message)
            raise
        except HindcastError as error:
            self._fail(str(error), error.exit_status)
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            self._fail(message, InputError.exit_status)
        except (typer.Exit, typer.Abort):
            raise
        except Exception as error:  # noqa: BLE001
            if is_out_of_memory(error):
                traceback.clear_frames(error.__traceback__)  # they hold what filled it
                self._fail(f"{OUT_OF_MEMORY} Run it with more, or on less input.", InputError.exit_status)
            self._fail(f"this is a bug in Hindcast.\n{traceback.format_exc().rstrip()}", CRASH_STATUS)

    def _fail(self, message: str, status: int) -> NoReturn:
        warn(self._without_passwords(message), label="error")
        raise typer.Exit(status) from None

    def _without_passwords(self, message: str) -> str:
        """A database URL in the wrong place on the command line gets quoted back."""
        for argument in self._arguments:
            if url := _URL.search(argument):
                # As a `Path`, a URL has lost one of its slashes.
                typed, safe = (text.partition("://")[2] for text in (url[0], display(url[0])))
                message = message.replace(typed, safe)
        return message


def _load(name: str) -> Any:
    command = import_module(f"{commands.__name__}.{MODULES[name]}").command
    parent = typer.Typer(add_completion=False, rich_markup_mode=None)
    if isinstance(command, typer.Typer):
        parent.add_typer(command, name=name)
    else:
        parent.command(name)(command)
    return typer.main.get_group(parent).commands[name]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("hindcast", version("hindcast-scheduler"))
        raise typer.Exit


app = typer.Typer(
    name="hindcast",
    cls=Commands,
    no_args_is_help=True,
    rich_markup_mode=None,  # importing rich would double the time that --help takes
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Replay, bisect and query the history of a YuniKorn or YARN cluster.

    \b
    Examples:
      hindcast demo
      hindcast import scheduler.log --log incident.db
      hindcast bisect incident.db

    Exit status: 0 done, 1 a finding, 2 bad usage or input, 3 a damaged, locked or unreachable log.
    """
    # These settings are the whole process's, so the command makes them and the Python API does not.
    # A fold makes millions of short-lived objects and few cycles; the default collects far too often.
    gc.set_threshold(1_500_000, 2, 2)
    atexit.register(gc.freeze)  # nor is a large state worth collecting on the way out
    speed_up_nulls()
