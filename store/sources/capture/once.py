"""All the evidence that exists now, as the files that `import` reads.

The order matters. The dump comes first and the logs last, a little later, because a dump proves the most
when the history goes on past it. Whatever fails is left out, so that the rest is still saved.
"""

import time
from pathlib import Path
from threading import Event

import msgspec

from hindcast.core.importers.yunikorn.event_lines import EventsHeader
from hindcast.store.files.reading import Warn
from hindcast.store.sources.capture.client import Client, Unavailable
from hindcast.store.sources.capture.follower import (
    Arrived,
    CaughtUp,
    Follower,
    Instance,
    SchedulerClock,
)
from hindcast.store.sources.capture.scrubbing import scrubbed
from hindcast.store.sources.capture.sources import Wanted
from hindcast.store.sources.capture.status import DUMPS, EVENTS
from hindcast.store.sources.capture.yunikorn import BESIDE_DUMP, decode_reply

AFTER_DUMP_SECONDS = 8.0  # the replies beside a dump are judged only if the history goes on for some seconds
_QUIET = "Hindcast found no newer record in the buffer at this time."


class _Batch(EventsHeader):
    records: list[object] = msgspec.field(default_factory=list, name="EventRecords")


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

        missing |= save_objects(server, wanted.scheduler, folder)
    stop.wait(logs_due_s - time.monotonic())
    if client:
        try:
            _save_events(client, clock, folder, warn)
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
    dump = client.dump(decode_reply)
    if not (isinstance(dump, dict) and isinstance(dump.get("timestamp"), int)):
        raise Unavailable(f"{client.name}: the reply is not a state dump.")
    clock.saw_dump(dump["timestamp"])
    if "rmDiagnostics" in dump:
        dump["rmDiagnostics"] = scrubbed(dump["rmDiagnostics"])
    path.write_bytes(msgspec.json.encode(dump))


def _save_beside_dump(client: Client, folder: Path, warn: Warn) -> None:
    for name, (route, _) in BESIDE_DUMP.items():
        try:
            if reply := client.document(route, decode_reply):
                (folder / name).write_bytes(msgspec.json.encode(reply))
        except Unavailable as failure:
            warn(f"{failure} Going on without it.")


def _save_events(client: Client, clock: SchedulerClock, folder: Path, warn: Warn) -> None:
    """Each unbroken run of records is one batch, whose IDs show what was lost before it."""
    batches: list[_Batch] = []
    instance, last_ns = "", 0
    try:
        for news in Follower(client, clock, Event(), warn).catch_up():
            match news:
                case Instance(uuid):
                    instance = uuid
                case Arrived(number, text, record):
                    if not batches or (batches[-1].instance, batches[-1].highest_id) != (
                        instance,
                        number - 1,
                    ):
                        batches.append(_Batch(instance, number))
                    batches[-1].highest_id, last_ns = number, record.at_ns if record else last_ns
                    batches[-1].records.append(msgspec.Raw(text))
                case CaughtUp(checked_s) if 0 < last_ns < (quiet_ns := clock.quiet_until_ns(checked_s)):
                    # A file covers the time up to its last record, which on a quiet cluster is before the dump.
                    batches[-1].records.append({"type": 1, "message": _QUIET, "timestampNano": quiet_ns})
    finally:
        for number, batch in enumerate(batches, 1):
            (folder / f"events-{number}.json").write_bytes(msgspec.json.encode(batch))
