"""Every record of a running YuniKorn, once and in order, across dropped connections.

Only batches have IDs, so they are the way to catch up and to prove a gap. The stream is joined by
finding the last known record in its history, and IDs are counted on from there. A silent stream
proves nothing, since the connection may be dead: quiet is reported only when a batch confirms it.
"""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from threading import Event

import msgspec
from msgspec import Struct

from hindcast.core.errors import InputError
from hindcast.core.importers.wrappers.order import JITTER_NS
from hindcast.core.importers.yunikorn.event_lines import decode_record, is_header
from hindcast.core.model.resources import SECOND_NS
from hindcast.core.text.input_limits import check_nesting
from hindcast.core.yunikorn.wire import EventRecord
from hindcast.store.files.reading import Warn
from hindcast.store.sources.capture.client import Client, Silent, Unavailable

PAGE_RECORDS = 1000
HISTORY_RECORDS = 1000
QUIET_SECONDS = 2.0
POLL_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 30.0
STREAM_RETRY_SECONDS = 60.0
CLOCK_MARGIN_NS = 2 * SECOND_NS  # events reach the buffer through a queue, some time after their stamp


class Instance(Struct):
    """The records that follow are this process's."""

    uuid: str


class Lost(Struct):
    reason: str


class Arrived(Struct):
    id: int
    text: str
    record: EventRecord | None  # None if it is not understood


class Quiet(Struct):
    """Nothing is outstanding, and the scheduler's clock has passed this time."""

    until_ns: int


class Pause(Struct):
    """The follower is about to wait."""


News = Instance | Lost | Arrived | Quiet | Pause


class Follower:
    def __init__(self, client: Client, stop: Event, warn: Warn) -> None:
        self._client, self._stop, self._warn = client, stop, warn
        self._instance: str | None = None
        self._next_id = 0
        self._last: EventRecord | None = None
        self._clock_offset_ns = 0  # the scheduler's clock is at least this far ahead of our monotonic one
        self._stream_due = 0.0
        self._stream_refused = False

    def follow(self) -> Iterator[News]:
        failures = 0
        while not self._stop.is_set():
            before = self._instance, self._next_id
            try:
                yield from self._catch_up()
            except Unavailable as failure:
                if failure.lasting and self._instance is None:
                    raise InputError(f"{failure} Check the URL, the token and the CA file.") from failure
                delay = min(POLL_SECONDS * 2 ** min(failures, 10), LONGEST_BACKOFF_SECONDS)
                failures += 1
                self._warn(f"{failure} Trying again in {delay:g} s.")
            else:
                failures, delay = 0, POLL_SECONDS
                if before != (self._instance, self._next_id) and time.monotonic() >= self._stream_due:
                    yield from self._stream()
            yield Pause()
            self._stop.wait(delay)

    def read_clock(self, stamp_ns: int) -> None:
        """Something with this stamp has just arrived, so the scheduler's clock is past it."""
        self._clock_offset_ns = stamp_ns - time.monotonic_ns()

    def _catch_up(self) -> Iterator[News]:
        while not self._stop.is_set():
            asked_ns = time.monotonic_ns()
            header, texts = self._client.batch(self._next_id, PAGE_RECORDS)
            if header.instance != self._instance:
                self._instance, self._last = header.instance, None
                yield Instance(header.instance)
                if self._next_id:
                    self._next_id = 0
                    continue
            if self._next_id < (lowest_id := header.lowest_id or 0):
                if self._last:
                    yield Lost(f"events {self._next_id} to {lowest_id - 1} left the ring buffer unread")
                self._next_id, self._last = lowest_id, None
                continue
            yield from map(self._arrived, texts)
            caught_up = self._next_id > (header.highest_id or 0)
            if not texts and caught_up and self._last:
                yield Quiet(asked_ns + self._clock_offset_ns - CLOCK_MARGIN_NS)
            if caught_up or not texts:
                return

    def _stream(self) -> Iterator[News]:
        anchor, skipped = self._last, 0
        if anchor is None:
            return
        try:
            with closing(self._client.stream(HISTORY_RECORDS, QUIET_SECONDS)) as lines, suppress(Silent):
                for line in lines:
                    if self._stop.is_set():
                        return
                    if is_header(line) or not line.strip():
                        continue
                    if (record := _understood(line)) is None:  # a farewell or a cut: batches carry on
                        return
                    if anchor is None:
                        yield self._arrived(line, record)
                    elif record == anchor:
                        anchor = None
                    elif (
                        skipped := skipped + 1
                    ) > HISTORY_RECORDS or record.at_ns > anchor.at_ns + JITTER_NS:
                        return
        except Unavailable as failure:
            if anchor is not None and not skipped:
                self._stream_due = time.monotonic() + STREAM_RETRY_SECONDS
                if not self._stream_refused:
                    self._warn(f"{failure} Polling batches instead.")
                self._stream_refused = True

    def _arrived(self, text: str, record: EventRecord | None = None) -> Arrived:
        self._last = record or _understood(text)
        if self._last:
            self.read_clock(self._last.at_ns)
        self._next_id += 1
        return Arrived(self._next_id - 1, text, self._last)


def _understood(text: str) -> EventRecord | None:
    try:
        check_nesting(text, "")
        return decode_record(text)
    except (msgspec.DecodeError, InputError):
        return None
