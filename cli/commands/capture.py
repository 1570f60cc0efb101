import os
import signal
import sys
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Annotated

import typer

from hindcast.cli.display.import_summary import show_coverage
from hindcast.cli.options import JsonOption, LogOption
from hindcast.cli.output import print_json, say, warn

if TYPE_CHECKING:
    from hindcast.core.invariants.violations import Violation


def command(
    url: Annotated[str, typer.Argument(metavar="URL", help="YuniKorn's REST address.")],
    log: LogOption,
    dump_every: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Also take state dumps. They are costly on a large cluster."),
    ] = None,
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A bearer token. Default: $HINDCAST_TOKEN.")
    ] = None,
    ca_file: Annotated[Path | None, typer.Option(metavar="FILE", help="PEM certificates to trust.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Follow a running YuniKorn until SIGTERM or Ctrl-C.

    \b
    Example:
      hindcast capture http://localhost:9080 --log flight.db --dump-every 900
    """
    stop = Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # A handler runs on the main thread, which may be holding the event's lock.
        signal.signal(number, lambda *_: Thread(target=stop.set).start())

    from hindcast.store.api.capture import capture
    from hindcast.store.log.location import display

    def tell(violation: "Violation") -> None:
        line = f"event {violation.idx}, {violation.invariant}: {violation.message}"
        if as_json:
            warn(line, label="violation")
        else:
            say(line, color="red")
            sys.stdout.flush()

    result = capture(
        url,
        log,
        stop=stop,
        dump_every=dump_every,
        token=os.environ.get("HINDCAST_TOKEN"),
        token_file=token_file,
        ca_file=ca_file,
        on_violation=tell,
        warn=warn,
    )
    if as_json:
        print_json(result)
    else:
        say(
            f"Records: {result.records:,}, of which {result.not_understood:,} not understood. Dumps: {result.dumps:,}."
        )
        show_coverage(result, display(log))
