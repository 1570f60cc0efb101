"""YuniKorn's REST API as live sources: its events, and a state dump now and then. Each runs on a thread."""

import time
from collections.abc import Callable, Iterator, Sequence
from threading import Event

import msgspec

from hindcast.core.errors import InputError
from hindcast.core.importers.source_events import SawLost, SourceEvent, Tally
from hindcast.core.importers.yunikorn.dump_reader import read_dumps
from hindcast.core.importers.yunikorn.dumps import read_dump
from hindcast.core.importers.yunikorn.event_records import EventParser
from hindcast.core.importers.yunikorn.replies import read_health, read_usage
from hindcast.core.yunikorn.wire import Dump
from hindcast.store.files.reading import Warn
from hindcast.store.sources.capture.client import Client, Unavailable
from hindcast.store.sources.capture.follower import (
    Arrived,
    CaughtUp,
    Failed,
    Follower,
    Instance,
    Lost,
    SchedulerClock,
)
from hindcast.store.sources.capture.ordering import FULL_QUEUE_SECONDS, LiveSource
from hindcast.store.sources.capture.status import SourceHealth

# What is read after each dump: its route and its reader, by the name of the file that `--save` gives it.
BESIDE_DUMP: dict[str, tuple[str, Callable[[object, str, int], Sequence[SourceEvent]]]] = {
    "usage-users.json": ("ws/v1/partition/default/usage/users", read_usage),
    "usage-groups.json": ("ws/v1/partition/default/usage/groups", read_usage),
    "healthcheck.json": ("ws/v1/scheduler/healthcheck", read_health),
}
DUMP_RETRY_SECONDS = 30.0
_FIRST_ATTEMPTS = 4


def follow_events(
    client: Client, clock: SchedulerClock, source: LiveSource, health: SourceHealth, stop: Event, warn: Warn
) -> None:
    parser, lost = EventParser(), ""
    for news in Follower(client, clock, stop, warn).follow():
        match news:
            case Failed(failure, retry_s):
                health.failed(str(failure), failure.lasting)
                if health.failures >= _FIRST_ATTEMPTS:
                    source.excuse()
                if (
                    health.heard_at_s or health.failures > 1 or not failure.lasting
                ):  # else it ends the capture
                    warn(f"{failure} Trying again in {retry_s:g} s.")
                continue
            case Instance(uuid):
                parser.instance(uuid)
                lost = ""
            case Lost(reason):
                warn(f"{client.name}: {reason}.")
                lost = reason
            case CaughtUp(checked_s, until_ns):
                source.checked(checked_s, None if lost else until_ns)
            case Arrived(record=None):
                health.tally.not_understood += 1
                lost = f"event {news.id} is not understood"
            case Arrived(record=record) if record:
                origin = f"{client.name}/ws/v1/events:{news.id}"
                events = list(parser.read([(origin, news.text, record)], health.tally))
                if lost and events:
                    events.insert(0, SawLost(events[0].at_ns, origin, "", lost))
                    lost = ""
                source.put(events)
        health.heard()
        while source.is_full and not stop.wait(FULL_QUEUE_SECONDS):
            pass


def take_dumps(
    client: Client,
    clock: SchedulerClock,
    period_s: float,
    source: LiveSource,
    health: SourceHealth,
    stop: Event,
    warn: Warn,
) -> None:
    wait_s = 0.0
    while not stop.wait(wait_s):
        if source.queue:  # the last one still waits for the other sources to reach it
            wait_s = FULL_QUEUE_SECONDS
            continue
        source.announce()  # its stamp is from before it is read, which may take many seconds
        events: list[SourceEvent] = []
        try:
            dump, stamped_by_ns = client.dump(_first_dump)
            (seen,) = read_dump(dump, f"{client.name}/fullstatedump", Tally())
        except (Unavailable, InputError) as failure:
            health.failed(str(failure), isinstance(failure, Unavailable) and failure.lasting)
            warn(f"{failure} Going on without this dump.")
            wait_s = min(period_s, DUMP_RETRY_SECONDS)
        else:
            clock.saw_dump(seen.at_ns)
            events, wait_s = [seen], period_s
            for route, read in BESIDE_DUMP.values():
                at_ns = seen.at_ns + time.monotonic_ns() - stamped_by_ns
                try:
                    events += read(client.document(route, decode_reply), f"{client.name}/{route}", at_ns)
                except (Unavailable, InputError) as failure:
                    warn(f"{failure} Going on without it.")
            health.tally.used += 1
            health.heard()
        source.put(events)


def _first_dump(text: Iterator[str], where: str) -> tuple[Dump, int]:
    """With a moment of our monotonic clock by which it had been stamped."""
    stamped_by_ns = time.monotonic_ns()
    for dump in read_dumps(text, where):
        return dump, stamped_by_ns
    raise InputError(f"{where}: the reply is not a state dump.")


def decode_reply(text: Iterator[str], where: str) -> object:
    try:
        return msgspec.json.decode("".join(text))
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{where}: the reply is not JSON: {error}.") from error
