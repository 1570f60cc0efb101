import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hindcast.cli.options import KeepOption, LogArgument
from hindcast.cli.output import say, warn
from hindcast.cli.threads import switch_threads_often
from hindcast.core.errors import InputError

if TYPE_CHECKING:
    from hindcast.core.invariants.violations import Violation
    from hindcast.store.service.resource_manager import ResourceManager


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
    kubeconfig: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Schedule the pods of this Kubernetes cluster.")
    ] = None,
    in_cluster: Annotated[
        bool, typer.Option("--in-cluster", help="The same, with the account of the pod that this runs in.")
    ] = False,
    scheduler_name: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The schedulerName of the pods to place. Default: hindcast."),
    ] = None,
    standby: Annotated[
        bool,
        typer.Option("--standby", help="If the Postgres log has a writer, take over when that one dies."),
    ] = False,
) -> None:
    """Schedule live, or serve any log through YuniKorn's REST API.

    \b
    Examples:
      hindcast serve live.db
      hindcast serve live.db --kubeconfig ~/.kube/config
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
    retention, manager = (
        None if keep is None else Retention(keep),
        _manager(kubeconfig, in_cluster, scheduler_name),
    )
    with open_service(log, at, _warn, _tell, retention, manager, standby) as service:
        server = Server(service, address, token)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, server.handle_exit)
        switch_threads_often()
        server.serve_until_stopped(announce)


def _manager(
    kubeconfig: Path | None, in_cluster: bool, scheduler_name: str | None
) -> "ResourceManager | None":
    if kubeconfig and in_cluster:
        raise InputError("Give --kubeconfig or --in-cluster, not both.")
    if not (kubeconfig or in_cluster):
        if scheduler_name is not None:
            raise InputError("--scheduler-name needs --kubeconfig or --in-cluster.")
        return None

    from hindcast.store.kubernetes.client import ApiServer
    from hindcast.store.shim.manager import KubernetesManager

    name = "hindcast" if scheduler_name is None else scheduler_name
    return KubernetesManager(ApiServer(kubeconfig), name, os.environ.get("NAMESPACE") or "default", _warn)


def _warn(message: str, label: str = "warning") -> None:
    with suppress(OSError):  # standard error may be on the very disk that is full
        warn(message, label=label)


def _tell(violation: "Violation") -> None:
    from hindcast.core.forensics.findings import what_is_wrong

    _warn(f"event {violation.idx}: {what_is_wrong(violation)}", "violation")
