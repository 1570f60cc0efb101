"""All the evidence that exists now, as the files that `import` reads.

The order matters. The dump comes first and the logs last, a little later, because a dump proves the most
when the history goes on past it. Whatever fails is left out, so that the rest is still saved.
"""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from threading import Event

import msgspec

from hindcast.core.errors import InputError
from hindcast.core.importers.yunikorn.event_lines import EventsHeader
from hindcast.store.files.reading import Warn
from hindcast.store.sources.capture.client import BESIDE_DUMP, Client, Unavailable
from hindcast.store.sources.capture.follower import (
    Arrived,
    CaughtUp,
    Follower,
    Instance,
    Lost,
    SchedulerClock,
)
from hindcast.store.sources.capture.scrubbing import scrubbed
from hindcast.store.sources.capture.sources import Wanted
from hindcast.store.sources.capture.status import DUMPS, EVENTS

AFTER_DUMP_SECONDS = 5.0
_QUIET = "Hindcast found no newer record in the buffer at this time."


def save_evidence(wanted: Wanted, folder: Path, stop: Event, warn: Warn) -> dict[str, str]:
    """Returns why each source that is missing could not be read."""
    missing: dict[str, str] = {}
    client, server, clock = wanted.client, wanted.server, SchedulerClock()
    if client:
        try:
            _save_dump(client, clock, folder / "statedump.json")
            _save_beside_dump(client, folder, warn)
        except Unavailable as failure:
            missing[DUMPS] = str(failure)
    logs_due_s = time.monotonic() + (AFTER_DUMP_SECONDS if client and not missing else 0)
    if server:
        from hindcast.store.sources.capture.once_cluster import save_console, save_objects

        missing |= save_objects(server, wanted.scheduler, folder, warn)
    stop.wait(logs_due_s - time.monotonic())
    if client:
        try:
            _save_events(client, clock, folder / "events.jsonl", warn)
        except Unavailable as failure:
            missing[EVENTS] = str(failure)
    if client and EVENTS in missing and DUMPS not in missing:  # what two dumps agree on is proven too
        try:
            _save_dump(client, clock, folder / "statedump-later.json")
        except Unavailable as failure:
            warn(str(failure))
    if server and wanted.console is not False:
        missing |= save_console(server, wanted.scheduler, bool(client or wanted.console), folder)
    return missing


def _save_dump(client: Client, clock: SchedulerClock, path: Path) -> None:
    dump = client.dump(partial(_decode, expected="a state dump"))
    if not (isinstance(dump, dict) and isinstance(dump.get("timestamp"), int)):
        raise Unavailable(f"{client.name}: the reply is not a state dump.")
    clock.saw_dump(dump["timestamp"])
    if "rmDiagnostics" in dump:
        dump["rmDiagnostics"] = scrubbed(dump["rmDiagnostics"])
    path.write_bytes(msgspec.json.encode(dump))


def _save_beside_dump(client: Client, folder: Path, warn: Warn) -> None:
    for name, route in BESIDE_DUMP.items():
        try:
            if reply := client.document(route, partial(_decode, expected="JSON")):
                (folder / name).write_bytes(msgspec.json.encode(reply))
        except Unavailable as failure:
            warn(f"{failure} Going on without it.")


def _decode(text: Iterator[str], where: str, expected: str) -> object:
    try:
        return msgspec.json.decode("".join(text))
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{where}: the reply is not {expected}: {error}.") from error


def _save_events(client: Client, clock: SchedulerClock, path: Path, warn: Warn) -> None:
    """As the stream gives them, with a batch's IDs on both sides of any records that were lost."""
    lines: list[bytes] = []
    instance, last_id, last_ns, was_lost = "", 0, 0, False
    try:
        for news in Follower(client, clock, Event(), warn).catch_up():
            match news:
                case Instance(instance):
                    lines.append(msgspec.json.encode({"InstanceUUID": instance}))
                case Lost():
                    was_lost = True
                case Arrived(number, text, record):
                    if was_lost:
                        sides = EventsHeader(instance, None, last_id), EventsHeader(instance, number, None)
                        lines += map(msgspec.json.encode, sides)
                    lines.append(text.encode())
                    last_id, last_ns, was_lost = number, record.at_ns if record else last_ns, False
                case CaughtUp(checked_s) if 0 < last_ns < (quiet_ns := clock.quiet_until_ns(checked_s)):
                    # A file covers the time up to its last record, which on a quiet cluster is before the dump.
                    lines.append(
                        msgspec.json.encode({"type": 1, "message": _QUIET, "timestampNano": quiet_ns})
                    )
    finally:
        if last_ns:
            with path.open("wb") as file:
                file.writelines(line + b"\n" for line in lines)
