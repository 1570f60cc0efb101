"""How often a history was exposed to each known bug, and how often the bug then did harm.

A fault model can define a window: the situation in which its bug may strike, such as a release that
arrives during a scheduling cycle. This module counts the times that a log entered each window.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec import Struct

from hindcast.core.faults import known_faults, suspects
from hindcast.core.faults.fault import Window
from hindcast.core.forensics.findings import Finding
from hindcast.core.history import History
from hindcast.core.model.events import Event, Record
from hindcast.core.model.events.decisions import Started
from hindcast.core.model.events.observations import Covered, Observed
from hindcast.core.model.state import State


class Exposure(Struct, frozen=True):
    fault: str
    window: str  # what counts as an entry
    harmless: int
    harmful: int
    unchecked: int  # no source could have shown the harm, or it is only suspected


@dataclass(slots=True)
class _Entry:
    record: Record
    name: str
    checked: bool


class _Watcher:
    def __init__(self, state: State) -> None:
        self._state = state
        self.windows = {fault.id: fault.window() for fault in known_faults().values() if fault.window}
        self.entries: dict[Window, list[_Entry]] = {window: [] for window in self.windows.values()}
        self._unread: list[tuple[Window, _Entry]] = []  # a later reading may still check these
        self.sources: set[str] = set()
        self._reporting: set[str] = set()

    def follow(self, records: Iterable[Record]) -> Iterator[tuple[int, int, int, Event]]:
        """Rows for the fold, each seen here before it is folded."""
        kinds = {kind for window in self.entries for kind in window.events} | {Covered, Observed, Started}
        for record in records:
            if type(record.event) in kinds:
                self._see(record)
            yield record.idx, record.step, record.at_ns, record.event

    def cover(self, event: Covered) -> None:
        self._reporting = {*event.books, *event.sources}
        self.sources.update(event.sources)

    def _see(self, record: Record) -> None:
        event, state = record.event, self._state
        partition = state.partitions.get(event.partition)
        for window, entries in self.entries.items():
            if partition and isinstance(event, window.events) and (name := window.enter(partition, record)):
                entries.append(_Entry(record, name, not state.imported or window.shown_by in self._reporting))
                if not entries[-1].checked:
                    self._unread.append((window, entries[-1]))
        if isinstance(event, Covered):
            self.cover(event)
        elif isinstance(event, Started):
            self._unread.clear()
        elif isinstance(event, Observed) and event.certain and event.taken_ns is not None:
            for window, entry in self._unread:
                settled = entry.record.at_ns + state.settle_ns <= event.taken_ns
                entry.checked = settled and window.shown_by == event.source
            self._unread = [pair for pair in self._unread if not pair[1].checked]


def exposures(
    history: History,
    records: Iterable[Record],
    found: Sequence[Finding],
    diagnosed: Mapping[str, Sequence[Finding]],
    covered: Covered | None = None,
) -> list[Exposure]:
    """A finding that a fault reproduces counts as a harmful entry, even if no source shows it begin.

    The records follow `history`. If that is not empty, `covered` is the last such event in it.
    """
    watcher = _Watcher(history.state)
    if covered:
        watcher.cover(covered)
    history.skim(watcher.follow(records))
    return [
        _exposure(fault, window, watcher.entries[window], found, diagnosed.get(fault, ()))
        for fault, window in watcher.windows.items()
        if fault in suspects(watcher.sources)
    ]


def _exposure(
    fault: str, window: Window, entries: list[_Entry], found: Sequence[Finding], diagnosed: Sequence[Finding]
) -> Exposure:
    troubled = defaultdict[str | None, list[Finding]](list)
    for finding in found:
        for v in finding.violations:
            if (v.book or v.invariant) in known_faults()[fault].harms:
                for name in {v.alloc_key, v.app_id, v.node_id}:
                    troubled[name].append(finding)
    outcomes, claimed = Counter[str](), set[int]()
    # A name can be used again, so a finding goes to the latest entry before it.
    for entry in reversed(entries):
        later = (f for f in troubled[entry.name] if f.violation.detected_idx >= entry.record.idx)
        if harm := next((f for f in later if f.violation.id not in claimed), None):
            claimed.add(harm.violation.id)
            outcomes["harmful" if harm.proven else "unchecked"] += 1
        else:
            outcomes["harmless" if entry.checked else "unchecked"] += 1
    unseen = sum(finding.violation.id not in claimed for finding in diagnosed)
    return Exposure(
        fault, window.description, outcomes["harmless"], outcomes["harmful"] + unseen, outcomes["unchecked"]
    )
