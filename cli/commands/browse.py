import signal
import sys
from threading import Thread
from typing import Annotated

import typer

from hindcast.cli.options import LogArgument
from hindcast.cli.output import say


def command(
    log: LogArgument,
    port: Annotated[
        int, typer.Option(metavar="P", min=0, max=65535, help="Default: any free port.", show_default=False)
    ] = 0,
    no_open: Annotated[bool, typer.Option("--no-open", help="Only print the address.")] = False,
) -> None:
    """Look around a log in a web browser, with a cursor in time.

    Serves the log read-only, to this machine alone, until SIGTERM or Ctrl-C.

    \b
    Example:
      hindcast browse incident.db
    """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until the server takes the signal over

    import webbrowser

    from hindcast.cli.server.app import Server, choose_address
    from hindcast.store.service.service import open_read_only_service

    def announce() -> None:
        say(f"Browsing {service.name} until Ctrl-C, at {server.url}/")
        sys.stdout.flush()
        if not no_open:
            # A browser that runs in the terminal returns only when it is closed.
            Thread(target=webbrowser.open, args=[f"{server.url}/"], daemon=True).start()

    with open_read_only_service(log) as service:
        server = Server(service, choose_address("127.0.0.1", port, None), None)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, server.handle_exit)
        server.serve_until_stopped(announce)
