"""Putting what a follower brings into the log, with a state dump now and then."""

import time
from collections.abc import Callable
from threading import Event

from hindcast.core.errors import InputError
from hindcast.core.fold import Touched
from hindcast.core.importers.source_events import SawLost, Tally
from hindcast.core.importers.timeline.summary import Summary
from hindcast.core.importers.yunikorn.dumps import SawDump, read_dump
from hindcast.core.importers.yunikorn.event_records import EventParser
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events import Record
from hindcast.store.files.reading import Warn
from hindcast.store.log.location import Location
from hindcast.store.log.reader import open_log
from hindcast.store.log.recorder import Recorder
from hindcast.store.sources.capture.client import Client, Unavailable
from hindcast.store.sources.capture.follower import Arrived, Follower, Instance, Lost, News, Pause, Quiet
from hindcast.store.sources.importing import open_timeline

COMMIT_SECONDS = 0.5
DUMP_RETRY_SECONDS = 30.0


class Recording:
    def __init__(
        self,
        recorder: Recorder,
        log: Location,
        client: Client,
        stop: Event,
        dump_every: float | None,
        on_violation: Callable[[Violation], None],
        warn: Warn,
    ) -> None:
        self._recorder, self._log, self._client = recorder, log, client
        self._dump_every, self._on_violation, self._warn = dump_every, on_violation, warn
        self._timeline = open_timeline(recorder)
        self._feed = self._timeline.open()
        self._follower = Follower(client, stop, warn)
        self._parser = EventParser()
        self._lost = ""
        self._dump: SawDump | None = None  # waiting for the events to reach its stamp
        self._commit_due = self._dump_due = 0.0
        self._known = {v.id for v in recorder.history.checker.violations if v.certainty == "proven"}
        self._untold: list[Violation] = []
        self.told: list[Violation] = []
        self.tally, self.dumps = Tally(), 0
        recorder.history.listeners.append(self._note_violations)

    def run(self) -> Summary:
        """Until stopped. A dump that the events never reached is left out, as nothing would cover it."""
        for news in self._follower.follow():
            self._take(news)
        summary = self._timeline.finish()
        self._commit()
        return summary

    def _take(self, news: News) -> None:
        match news:
            case Arrived():
                self._add(news)
            case Instance(uuid):
                self._parser.instance(uuid)
                self._lost = ""
            case Lost(reason):
                self._warn(f"{self._client.name}: {reason}.")
                self._lost = reason
            case Quiet(until_ns):
                self._place_dump(until_ns)
                self._timeline.advance(until_ns)
        if isinstance(news, Pause) or time.monotonic() >= self._commit_due:
            self._commit()
            if self._feed.first:
                self._take_dump()

    def _add(self, arrived: Arrived) -> None:
        if arrived.record is None:
            self.tally.not_understood += 1
            self._lost = f"event {arrived.id} is not understood"
            return
        origin = f"{self._client.name}/ws/v1/events:{arrived.id}"
        for seen in self._parser.read([(origin, arrived.text, arrived.record)], self.tally):
            if self._lost:
                self._timeline.add(self._feed, SawLost(seen.at_ns, origin, "", reason=self._lost))
                self._lost = ""
            self._place_dump(seen.at_ns)
            self._timeline.add(self._feed, seen)

    def _take_dump(self) -> None:
        if self._dump_every is None or self._dump or time.monotonic() < self._dump_due:
            return
        try:
            (self._dump,) = read_dump(self._client.dump(), f"{self._client.name}/fullstatedump", Tally())
            self._follower.read_clock(self._dump.at_ns)
            wait = self._dump_every
        except (Unavailable, InputError) as failure:
            self._warn(f"{failure} Going on without this dump.")
            wait = min(self._dump_every, DUMP_RETRY_SECONDS)
        self._dump_due = time.monotonic() + wait

    def _place_dump(self, now_ns: int) -> None:
        if self._dump and self._dump.at_ns < now_ns:
            self._timeline.merge([[self._dump]])
            self._dump, self.dumps = None, self.dumps + 1

    def _note_violations(self, records: list[Record], touched: Touched) -> None:
        for violation in self._recorder.history.checker.changed:
            if violation.certainty == "proven" and violation.id not in self._known:
                self._known.add(violation.id)
                self._untold.append(violation)

    def _commit(self) -> None:
        self._recorder.flush()
        self._commit_due = time.monotonic() + COMMIT_SECONDS
        if self._untold:
            with open_log(self._log) as log:
                violations, self._untold = log.violation_rows(self._untold), []
            self.told += violations
            for violation in violations:
                self._on_violation(violation)
