"""Trying the fault models on each finding."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from hindcast.core.faults import known_faults
from hindcast.core.forensics.findings import Finding, describe_leak
from hindcast.core.forensics.shrinking.excerpt import excerpt
from hindcast.core.forensics.shrinking.reproduction import reproduce, reproducing_faults
from hindcast.core.forensics.shrinking.slicing import slices
from hindcast.core.invariants.violations import Violation
from hindcast.core.workloads.scenario.writer import request_objects
from hindcast.store.execution.progress import Progress
from hindcast.store.forensics.rows import event_rows
from hindcast.store.log.reader import EventRow, Log

# Trying a finding against the whole cluster reads the log again, so a long log gets fewer such tries.
_FEWEST_WIDE_TRIES = 5
_EVENTS_FOR_WIDE_TRIES = 200_000


class Match(Struct, frozen=True):
    fault: str
    title: str
    affected: str
    fixed: str | None  # None if no release is known to fix it
    restart_clears: bool
    violation: Violation
    leaked: str  # by this finding, and still lost at the end of the log; empty if nothing is
    requests: list[dict[str, Any]]  # the scenario that shows it with this fault, and not without
    assumptions: list[str]  # made in deriving those from an imported log

    @property
    def restart_advice(self) -> str:
        if known_faults()[self.fault].heals:
            return "is not needed, since it heals by itself"
        return "clears it, until the bug strikes again" if self.restart_clears else "does not help"


class Unknown(Struct, frozen=True):
    """A finding that no fault model reproduces alone."""

    violation: Violation
    leaked: str
    events: list[EventRow]  # the fewest recorded events that show it
    incomplete: bool  # the log may not hold its cause
    thorough: bool  # False if it was tried only with its own application, and has no events


def experiments(
    log: Log, found: Sequence[Finding], most: int, progress: Progress, thorough: bool = False
) -> Iterator[tuple[Finding, Match | Unknown]]:
    """The outcomes for the first few proven findings, given all that the log has."""
    known = [violation for finding in found for violation in finding.violations]
    targets = [(finding, finding.violation) for finding in found[:most] if finding.proven]
    wide_tries = max(
        len(targets) if thorough else _FEWEST_WIDE_TRIES, _EVENTS_FOR_WIDE_TRIES // max(1, log.last_idx)
    )
    for done, log_slice in enumerate(slices(log, targets)):
        progress("Trying the fault models", done, len(targets))
        finding, violation = log_slice.finding, log_slice.violation
        scenario, leaked = reproduce(log_slice, wide=wide_tries > 0), describe_leak(finding.violations)
        faults = reproducing_faults(log_slice, scenario) if scenario else []
        if scenario and faults:
            evidence = (violation, leaked, request_objects(scenario.requests), list(scenario.assumptions))
            for fault in (known_faults()[name] for name in faults):
                facts = (fault.id, fault.title, fault.affected, fault.fixed, fault.restart_clears)
                yield finding, Match(*facts, *evidence)
        else:
            events = event_rows(log, excerpt(log_slice, known).records) if wide_tries > 0 else []
            yield finding, Unknown(violation, leaked, events, log_slice.incomplete, wide_tries > 0)
        wide_tries -= log_slice.widened
