import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hindcast.cli.options import KeepOption, LogArgument
from hindcast.cli.output import say, warn

if TYPE_CHECKING:
    from hindcast.core.invariants.violations import Violation

# The writer lets go of the interpreter at every row. At Python's 5 ms, a busy reader would hold up each.
_SWITCH_INTERVAL_S = 0.0002


def command(
    log: LogArgument,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="N", help="Serve the log read-only, as of this event: an index or ISO 8601 time."
        ),
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="P", min=0, max=65535, help="0 takes any free port.")] = 9080,
    token_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The bearer token that clients must send. Default: $HINDCAST_TOKEN."
        ),
    ] = None,
    keep: KeepOption = None,
) -> None:
    """Schedule live, or serve any log through YuniKorn's REST API.

    \b
    Examples:
      hindcast serve live.db
      hindcast serve incident.db --at 4180 --port 9081
    """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until the server takes the signal over

    from hindcast.cli.server.app import Server, choose_address
    from hindcast.store.files.tokens import read_token
    from hindcast.store.log.retention import Retention
    from hindcast.store.service.service import open_service

    def announce() -> None:
        say(f"Serving {service.name}{'' if service.scheduler else ' read-only'} on {server.url}")
        sys.stdout.flush()

    token = read_token(os.environ.get("HINDCAST_TOKEN"), token_file)
    address = choose_address(host, port, token)
    with open_service(log, at, _warn, _tell, None if keep is None else Retention(keep)) as service:
        server = Server(service, address, token)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, server.handle_exit)
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        server.serve_until_stopped(announce)


def _warn(message: str, label: str = "warning") -> None:
    with suppress(OSError):  # standard error may be on the very disk that is full
        warn(message, label=label)


def _tell(violation: "Violation") -> None:
    _warn(f"event {violation.idx}, {violation.invariant}: {violation.message}", "violation")
