"""Every record of a running YuniKorn, once and in order, across dropped connections.

Only batches have IDs, so they are the way to catch up and to prove a gap. The stream is joined by
finding the last known record in its history, and IDs are counted on from there. A silent stream
proves nothing, since the connection may be dead: quiet is reported only when a batch confirms it.

A full buffer makes batches awkward in two ways. Its lowest ID rises with every new record, so a request
for the lowest that was just reported finds nothing, and must aim higher. And YuniKorn may follow the
records that were asked for with its newest ones. They are easily cut off at the count that we asked for,
but `event.RESTResponseSize` may have lowered that count without a word, so a page is checked by asking
for its last record alone.
"""

import time
from bisect import bisect_left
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


class CaughtUp(Struct):
    """Nothing was outstanding at this moment of our monotonic clock."""

    checked_s: float
    quiet_until_ns: int | None  # if nothing was new either, a time that the scheduler's clock has passed


class Failed(Struct):
    failure: Unavailable
    retry_s: float


News = Instance | Lost | Arrived | CaughtUp | Failed


class SchedulerClock:
    """A lower bound on the scheduler's clock, from the stamps of what it has sent."""

    def __init__(self) -> None:
        self._offset_ns = 0  # from our monotonic clock
        self._dumped_ns = 0

    def saw_record(self, stamp_ns: int) -> None:
        if stamp_ns >= self._dumped_ns:  # a record may have waited in the buffer for days; a dump is new
            self._offset_ns = stamp_ns - time.monotonic_ns()

    def saw_dump(self, stamp_ns: int) -> None:
        self._dumped_ns, self._offset_ns = stamp_ns, stamp_ns - time.monotonic_ns()

    def quiet_until_ns(self, checked_s: float) -> int:
        """Nothing with an older stamp can be on its way, if there was nothing to read at that moment."""
        return int(checked_s * SECOND_NS) + self._offset_ns - CLOCK_MARGIN_NS


class Follower:
    def __init__(self, client: Client, clock: SchedulerClock, stop: Event, warn: Warn) -> None:
        self._client, self._clock, self._stop, self._warn = client, clock, stop, warn
        self._instance: str | None = None
        self._next_id = 0
        self._last: EventRecord | None = None
        self._stream_due = 0.0
        self._stream_refused = False

    def follow(self) -> Iterator[News]:
        failures = 0
        while not self._stop.is_set():
            before = self._instance, self._next_id
            try:
                yield from self.catch_up()
            except Unavailable as failure:
                delay = min(POLL_SECONDS * 2 ** min(failures, 10), LONGEST_BACKOFF_SECONDS)
                failures += 1
                yield Failed(failure, delay)
            else:
                failures, delay = 0, POLL_SECONDS
                if before != (self._instance, self._next_id) and time.monotonic() >= self._stream_due:
                    yield from self._stream()
            self._stop.wait(delay)

    def catch_up(self) -> Iterator[News]:
        """All that the buffer holds and we have not had. Raises `Unavailable`."""
        start_id, page_records, trusted_records = self._next_id, PAGE_RECORDS, 1
        headroom: int | None = None  # how far above a lowest ID that keeps rising to aim
        while not self._stop.is_set():
            asked_s = time.monotonic()
            header, texts = self._client.batch(start_id, page_records)
            lowest_id, highest_id = header.lowest_id or 0, header.highest_id or 0
            if header.instance != self._instance:
                self._instance, self._last, self._next_id = header.instance, None, 0
                yield Instance(header.instance)
                if start_id:
                    start_id, headroom = 0, None
                    continue
            if start_id < lowest_id:
                headroom = 0 if headroom is None else 2 * max(headroom, lowest_id - start_id)
                start_id = max(lowest_id, min(lowest_id + headroom, highest_id))
                continue
            if lowest_id and len(texts) > trusted_records and start_id + len(texts) != highest_id + 1:
                if not (count := self._count_in_sequence(start_id, texts)):
                    continue
                if count < len(texts):
                    page_records = count
                texts, trusted_records = texts[:count], count
            if start_id > self._next_id:
                if self._last:
                    yield Lost(f"events {self._next_id} to {start_id - 1} left the ring buffer unread")
                self._next_id, self._last = start_id, None
            yield from map(self._arrived, texts)
            start_id = self._next_id
            if start_id > highest_id or not texts:
                is_quiet = not texts and start_id > highest_id and self._last
                yield CaughtUp(asked_s, self._clock.quiet_until_ns(asked_s) if is_quiet else None)
                return

    def _count_in_sequence(self, start_id: int, texts: list[str]) -> int:
        """How many of a page's records have the IDs that their places suggest. 0 if it is too late to tell."""
        has_moved_on = False

        def is_out_of_place(n: int) -> bool:
            nonlocal has_moved_on
            header, alone = self._client.batch(start_id + n, 1)
            has_moved_on |= header.instance != self._instance or not alone
            return has_moved_on or alone[0] != texts[n]

        last = len(texts) - 1
        count = (
            bisect_left(range(last), True, lo=1, key=is_out_of_place) if is_out_of_place(last) else last + 1
        )
        return 0 if has_moved_on else count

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
            self._clock.saw_record(self._last.at_ns)
        self._next_id += 1
        return Arrived(self._next_id - 1, text, self._last)


def _understood(text: str) -> EventRecord | None:
    try:
        check_nesting(text, "")
        return decode_record(text)
    except (msgspec.DecodeError, InputError):
        return None
