"""Putting what the live sources bring into the log, for as long as a capture runs.

One thread, the caller's, owns the timeline and the writer. If the log fails, memory is thrown away and
the sources are stopped. They begin again once the log is back, exactly as after a restart of the process.
"""

import time
from collections.abc import Callable, Iterator
from itertools import chain
from threading import Event

from msgspec.structs import replace

from hindcast.core.errors import HindcastError, InputError, LogError
from hindcast.core.fold import Touched
from hindcast.core.importers.builder import Timeline
from hindcast.core.importers.timeline.merge import Ordered
from hindcast.core.importers.timeline.summary import Summary
from hindcast.core.importers.yunikorn.dumps import SawDump
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.events import Record
from hindcast.core.model.events.decisions import Started
from hindcast.core.model.events.observations import Gap
from hindcast.store.files.reading import Warn
from hindcast.store.log.location import Location
from hindcast.store.log.reader import open_log
from hindcast.store.log.recorder import Recorder
from hindcast.store.log.retention import Retention
from hindcast.store.sources.capture.ordering import SawQuiet
from hindcast.store.sources.capture.resuming import scheduler_heard_ns
from hindcast.store.sources.capture.sources import RunningSources, Wanted
from hindcast.store.sources.capture.status import CaptureStatus
from hindcast.store.sources.importing import open_timeline

COMMIT_SECONDS = 0.5
IDLE_SECONDS = 0.05
FIRST_CONTACT_SECONDS = 10.0
SLOW_CONTACT_SECONDS = 25.0  # while some request is still under way
FIRST_RECOVERY_SECONDS, LAST_RECOVERY_SECONDS = 0.25, 30.0


class Recording:
    def __init__(
        self,
        recorder: Recorder,
        log: Location,
        wanted: Wanted,
        retention: Retention | None,
        stop: Event,
        on_violation: Callable[[Violation], None],
        warn: Warn,
    ) -> None:
        self._recorder, self._log, self._wanted, self._stop = recorder, log, wanted, stop
        self._retention, self._on_violation, self._warn = retention, on_violation, warn
        self.status = CaptureStatus(recorder.history)
        self._cluster_only = wanted.is_cluster_only(recorder, FIRST_CONTACT_SECONDS, warn)
        self._is_new, self._began_s = not recorder.durable_idx, time.monotonic()
        self._commit_due_s, self._recovery_s = 0.0, FIRST_RECOVERY_SECONDS
        self._known = {v.id for v in recorder.history.checker.violations if v.certainty == "proven"}
        self._untold: dict[int, Violation] = {}
        self._summaries: list[Summary] = []  # of what is durable, one for each time that the log was opened
        self.told: list[Violation] = []
        self.dumps = 0

    def run(self) -> Summary:
        """Until stopped. Raises `LogError` if the log is out of reach then."""
        while True:
            try:
                self._record()
                break
            except LogError as error:
                self._recover(error)
        summaries = [summary for summary in self._summaries if summary.first_ns] or self._summaries
        gaps = [gap for summary in self._summaries for gap in summary.gaps]
        return replace(summaries[-1], first_ns=summaries[0].first_ns, gaps=gaps)

    def _record(self) -> None:
        recorder, status = self._recorder, self.status
        heard_ns = scheduler_heard_ns(self._log, recorder.history.state)
        timeline = open_timeline(recorder, cluster_only=self._cluster_only, heard_ns=heard_ns)
        self._summaries.append(timeline.summary())
        self._note_violations(recorder.history.checker.violations)
        recorder.history.listeners.append(self._note_step)
        with RunningSources(self._wanted, self._cluster_only, timeline, status, self._warn) as sources:
            ordered = chain.from_iterable(self._released(sources, timeline))
            # A source's report waits for another's, so with only one there is no reason to wait.
            events = timeline.join(ordered) if self._wanted.server else (each[1:] for each in ordered)
            for feed, seen in events:
                with status.changing:
                    if type(seen) is SawQuiet:
                        timeline.advance(seen.at_ns)
                    else:
                        timeline.add(feed, seen)
                        self.dumps += type(seen) is SawDump
        with status.changing:
            timeline.finish()
        self._commit(timeline)

    def _released(self, sources: RunningSources, timeline: Timeline) -> Iterator[list[Ordered]]:
        """Between one batch and the next, it does all that is due."""
        while not self._stop.is_set():
            sources.raise_any_crash()
            self._require_contact()
            if time.monotonic() >= self._commit_due_s:
                self._commit(timeline)
            if batch := sources.merge.release():
                yield batch
            else:
                self._stop.wait(IDLE_SECONDS)
        sources.stop()
        yield list(sources.merge.drain())

    def _require_contact(self) -> None:
        """A capture that has never heard anything was probably given a wrong address."""
        sources = self.status.sources.copy().values()
        if any(source.heard_at_s for source in sources):
            return
        failures = [source.failure for source in sources if source.failure]
        is_hopeless = all(source.failure and source.failure_lasts for source in sources)
        allowed_s = FIRST_CONTACT_SECONDS if len(failures) == len(sources) else SLOW_CONTACT_SECONDS
        is_overdue = self._is_new and time.monotonic() > self._began_s + allowed_s
        if failures and (is_hopeless or is_overdue):
            raise InputError(f"{failures[0]} Nothing was recorded. {self._wanted.advice}")

    def _note_step(self, records: list[Record], touched: Touched) -> None:
        event = records[0].event
        if type(event) is Gap:
            self.status.gaps["cluster" if event.of_cluster else "scheduler"] += 1
        elif type(event) is Started:
            self.status.scheduler_restarts += event.restart
        if changed := self._recorder.history.checker.changed:
            self._note_violations(changed)

    def _note_violations(self, violations: list[Violation]) -> None:
        self._untold |= {v.id: v for v in violations if v.certainty == "proven" and v.id not in self._known}

    def _commit(self, timeline: Timeline) -> None:
        recorder, status = self._recorder, self.status
        before = recorder.durable_idx
        recorder.flush()
        status.turned_s = time.monotonic()
        self._commit_due_s = status.turned_s + COMMIT_SECONDS
        self._summaries[-1] = timeline.summary()
        if recorder.durable_idx > before:
            self._recovery_s = FIRST_RECOVERY_SECONDS  # not sooner, for a log on a full disk can be opened
        if self._untold:
            with open_log(self._log) as log:
                violations = log.violation_rows(list(self._untold.values()))
            self._known.update(self._untold)
            self._untold, self.told = {}, self.told + violations
            for violation in violations:
                self._on_violation(violation)
        if self._retention:
            self._retention.apply(recorder)

    def _recover(self, failure: HindcastError) -> None:
        status, self._untold = self.status, {}
        while True:
            if str(failure) != status.outage:
                self._warn(f"not recording: {failure}")
            status.outage, status.turned_s = str(failure), time.monotonic()
            if self._stop.wait(self._recovery_s):
                raise LogError(str(failure))
            self._recovery_s = min(2 * self._recovery_s, LAST_RECOVERY_SECONDS)
            try:
                self._recorder.recover()
                break
            except HindcastError as error:
                failure = error
        status.history, status.outage = self._recorder.history, None
        self._warn(f"{self._recorder.name}: recording again, from event {self._recorder.durable_idx}.")
