import os
import signal
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Annotated

import typer

from hindcast.cli.display.import_summary import show_coverage, suggest_first_steps
from hindcast.cli.options import JsonOption, KeepOption, LogOption
from hindcast.cli.output import print_json, say, warn
from hindcast.cli.threads import switch_threads_often
from hindcast.core.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from hindcast.core.invariants.violations import Violation
    from hindcast.store.api.capture import Captured
    from hindcast.store.sources.capture.status import CaptureStatus


def command(
    log: LogOption,
    url: Annotated[
        str | None,
        typer.Argument(metavar="[URL]", help="YuniKorn's REST address. Any cluster can do without."),
    ] = None,
    kubeconfig: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Also record pods, nodes, the queues' ConfigMaps and the console log."
        ),
    ] = None,
    in_cluster: Annotated[
        bool, typer.Option("--in-cluster", help="The same, with the account of the pod that this runs in.")
    ] = False,
    scheduler_pod: Annotated[
        str | None,
        typer.Option(
            metavar="NAMESPACE/NAME",
            help="The scheduler's pod or Deployment, or `none`. Default: yunikorn/yunikorn-scheduler.",
        ),
    ] = None,
    dump_every: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Also take state dumps. They are costly on a large cluster."),
    ] = None,
    keep: KeepOption = None,
    once: Annotated[
        bool, typer.Option("--once", help="Take all that exists now, with a state dump, and exit.")
    ] = False,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="With --once, also keep the files, for `import`.")
    ] = None,
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A bearer token for URL. Default: $HINDCAST_TOKEN.")
    ] = None,
    ca_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="PEM certificates to trust for URL.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(metavar="P", min=0, max=65535, help="Serve metrics, probes and the log, read-only."),
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="For --port. Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    serve_token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The bearer token that clients of --port must send.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Record a running YuniKorn, or any Kubernetes cluster.

    \b
    Examples:
      hindcast capture http://localhost:9080 --kubeconfig ~/.kube/config --log incident.db --once
      hindcast capture http://localhost:9080 --log flight.db --dump-every 900 --port 9081

    Without --once, it runs until SIGTERM or Ctrl-C.
    """
    stop = Event()
    for number in () if once else (signal.SIGTERM, signal.SIGINT):
        # A handler runs on the main thread, which may be holding the event's lock.
        signal.signal(number, lambda *_: Thread(target=stop.set).start())

    from hindcast.core.forensics.findings import what_is_wrong
    from hindcast.store.api.capture import capture
    from hindcast.store.files.tokens import read_token
    from hindcast.store.log.location import display

    if port is not None:
        from hindcast.cli.server.app import choose_address, serving_read_only

        if once:
            raise InputError("--once exits when it is done, so leave out --port.")
        serve_token = read_token(None, serve_token_file)
        address = choose_address(host, port, serve_token, "give --serve-token-file")

    def note(message: str, label: str = "warning") -> None:
        with suppress(OSError):  # the output may be on the very disk that is full
            if as_json or label == "warning":
                warn(message, label=label)
            else:
                say(message, color="red" if label == "violation" else None)
                sys.stdout.flush()

    def tell(violation: "Violation") -> None:
        note(f"event {violation.idx}: {what_is_wrong(violation)}", "violation")

    @contextmanager
    def serving(status: "CaptureStatus") -> "Iterator[None]":
        if port is None:
            yield
            return
        with serving_read_only(log, address, serve_token, status) as server:
            note(f"Serving {display(log)} read-only on {server.url}", "note")
            yield

    switch_threads_often()
    result = capture(
        url,
        log,
        stop=stop,
        dump_every=dump_every,
        token=os.environ.get("HINDCAST_TOKEN"),
        token_file=token_file,
        ca_file=ca_file,
        kubeconfig=kubeconfig,
        in_cluster=in_cluster,
        scheduler_pod=scheduler_pod,
        once=once,
        save=save,
        keep=keep,
        on_violation=tell,
        warn=note,
        monitor=serving,
    )
    if as_json:
        print_json(result)
    else:
        _show(result, display(log))
    if once and url and not result.dumps:
        raise InputError(
            "No state dump was taken, so a restart of the scheduler would still destroy evidence."
        )


def _show(result: "Captured", log: str) -> None:
    say(
        f"Records: {result.records:,}, of which {result.not_understood:,} not understood. Dumps: {result.dumps:,}."
    )
    show_coverage(result, log)
    for source, reason in result.missing.items():
        say(f"Nothing was recorded from the {source}. {reason}", color="yellow")
    if result.events:
        suggest_first_steps(result, log)
