"""YuniKorn's REST API as live sources: its events, and a state dump now and then. Each runs on a thread."""

from collections.abc import Iterator
from threading import Event

from hindcast.core.errors import InputError
from hindcast.core.importers.source_events import SawLost, SourceEvent, Tally
from hindcast.core.importers.yunikorn.dump_reader import read_dumps
from hindcast.core.importers.yunikorn.dumps import read_dump
from hindcast.core.importers.yunikorn.event_records import EventParser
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
from hindcast.store.sources.capture.ordering import FULL_QUEUE_SECONDS, LiveSource, SawQuiet
from hindcast.store.sources.capture.status import SourceHealth

DUMP_RETRY_SECONDS = 30.0
_FIRST_ATTEMPTS = 4


def follow_events(
    client: Client, clock: SchedulerClock, source: LiveSource, health: SourceHealth, stop: Event, warn: Warn
) -> None:
    parser, lost, origin = EventParser(), "", client.name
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
                source.put([SawQuiet(until_ns, origin, "")] if until_ns and not lost else [], checked_s)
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
            (seen,) = read_dump(client.dump(_first_dump), f"{client.name}/fullstatedump", Tally())
        except (Unavailable, InputError) as failure:
            health.failed(str(failure), isinstance(failure, Unavailable) and failure.lasting)
            warn(f"{failure} Going on without this dump.")
            wait_s = min(period_s, DUMP_RETRY_SECONDS)
        else:
            clock.saw_dump(seen.at_ns)
            events, wait_s = [seen], period_s
            health.tally.used += 1
            health.heard()
        source.put(events)


def _first_dump(text: Iterator[str], where: str) -> Dump:
    for dump in read_dumps(text, where):
        return dump
    raise InputError(f"{where}: the reply is not a state dump.")
