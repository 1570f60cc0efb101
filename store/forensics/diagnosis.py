"""Which known bug each finding is: by experiment with the fault models, and else by its symptoms."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from msgspec import Struct

from hindcast.core.diagnosis.bugs import Advice
from hindcast.core.diagnosis.candidates import Candidate, RuledOut, SymptomMatcher
from hindcast.core.diagnosis.circumstances import Chronicle
from hindcast.core.errors import InputError
from hindcast.core.forensics.findings import Finding, describe_leak
from hindcast.core.forensics.shrinking.excerpt import excerpt
from hindcast.core.forensics.shrinking.reproduction import reproduce, reproducing_faults
from hindcast.core.forensics.shrinking.slicing import slices
from hindcast.core.invariants.violations import Violation
from hindcast.core.model.books import KINDS
from hindcast.core.model.events import Record
from hindcast.core.model.events.observations import YARN_SOURCE, Gap
from hindcast.core.workloads.scenario.writer import request_objects
from hindcast.store.catalogue import known_bugs
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.forensics.details import coverage_of
from hindcast.store.forensics.remains import Remains
from hindcast.store.forensics.rows import event_rows
from hindcast.store.log.reader import EventRow, Log

# Trying a finding against the whole cluster reads the log again, so a long log gets fewer such tries.
_FEWEST_WIDE_TRIES = 5
_EVENTS_FOR_WIDE_TRIES = 200_000


class Match(Struct, frozen=True):
    """A known bug whose model reproduces a finding."""

    fault: str
    title: str
    affected: str
    fixed: str | None  # None if no release is known to fix it
    restart_clears: bool
    violation: Violation
    leaked: str  # by this finding, and still lost at the end of the log; empty if nothing is
    requests: list[dict[str, Any]]  # the scenario that shows it with this fault, and not without
    assumptions: list[str]  # made in deriving those from an imported log
    advice: Advice


class Unknown(Struct, frozen=True):
    """A proven finding that no fault model reproduces alone. It may still have candidates."""

    violation: Violation
    leaked: str
    events: list[EventRow]  # the fewest recorded events that show it
    incomplete: bool  # the log may not hold its cause
    thorough: bool  # False if it was tried only with its own application, and has no events


class Diagnosis(Struct, frozen=True):
    """Each list is in the order of the findings, and each entry's `violation` is one of its finding's."""

    version: str | None  # the scheduler's, where the log ends
    matches: list[Match]
    candidates: list[Candidate]  # for each finding, the best first
    ruled_out: list[RuledOut]
    unknown: list[Unknown]
    unexplained: list[Violation]  # of the findings, proven or suspected, with no match and no candidate


def diagnose_findings(
    log: Log,
    found: Sequence[Finding],
    *,
    scheduler_version: str | None = None,
    most_experiments: int | None = None,
    thorough: bool = False,
    progress: Progress = silent,
) -> Diagnosis:
    """`found` are all the log's findings. Each is judged by its symptoms, and the first few by experiment."""
    versions = SchedulerVersions(log, scheduler_version)
    result = Diagnosis(versions.at(log.last_idx), [], [], [], [], [])
    if not found:
        return result
    reproduced_by: dict[int, list[str]] = {}
    for outcome in _experiments(log, found, most_experiments, versions, thorough, progress):
        if isinstance(outcome, Match):
            result.matches.append(outcome)
            reproduced_by.setdefault(id(outcome.violation), []).append(outcome.fault)
        else:
            result.unknown.append(outcome)
    progress("Comparing symptoms", 0, None)
    matcher = _symptom_matcher(log, found)
    for finding in found:
        faults = reproduced_by.get(id(finding.violation), ())
        candidates, ruled_out = matcher.match(finding, versions.at(finding.violation.idx), faults)
        result.candidates.extend(candidates)
        result.ruled_out.extend(ruled_out)
        if not (faults or candidates):
            result.unexplained.append(finding.violation)
    return result


class SchedulerVersions:
    """A log can span an upgrade, so each finding is judged by the version that was running then."""

    def __init__(self, log: Log, given: str | None = None) -> None:
        if given is not None and not given.strip():
            raise InputError("--scheduler-version is empty; give a release, such as 1.6.3.")
        self._given = given and given.strip()
        self._starts, self._versions = [0], list[str | None]([None])  # of each of the scheduler's processes
        for row in log.events(types=("started", "observed")):
            if row.type == "started":
                self._starts.append(row.idx)
                self._versions.append(None)
            # Hindcast's own scheduler has whichever bugs were switched on, and no version that tells.
            if row.type == "observed" or row.body.get("scheduler", "hindcast") != "hindcast":
                self._versions[-1] = row.body.get("version") or self._versions[-1]

    def at(self, idx: int) -> str | None:
        return self._given or self._versions[bisect_right(self._starts, idx) - 1]


def _symptom_matcher(log: Log, found: Sequence[Finding]) -> SymptomMatcher:
    violations = [violation for finding in found for violation in finding.violations]
    last = max(violation.detected_idx for violation in violations)
    # No story that spans the cut is whole, so the lack of an event in it proves nothing.
    cut = [Record(log.first_idx, log.first_idx, 0, Gap("pruned"))] if log.first_idx > 1 else []
    chronicle = Chronicle(chain(Remains(log).records(1, last, sources=False), cut), violations)
    if (coverage := coverage_of(log, log.last_idx)) is None:
        return SymptomMatcher(list(known_bugs().values()), chronicle, KINDS)
    is_yarn = any(YARN_SOURCE in row.body.get("sources", ()) for row in log.events(types=("covered",)))
    bugs = [bug for bug in known_bugs().values() if bug.id.startswith("YARN-") == is_yarn]
    return SymptomMatcher(bugs, chronicle, {*coverage.followed, *coverage.sampled})


def _experiments(
    log: Log,
    found: Sequence[Finding],
    most: int | None,
    versions: SchedulerVersions,
    thorough: bool,
    progress: Progress,
) -> Iterator[Match | Unknown]:
    known = [violation for finding in found for violation in finding.violations]
    targets = [(finding, finding.violation) for finding in found[:most] if finding.proven]
    wide_tries = max(
        len(targets) if thorough else _FEWEST_WIDE_TRIES, _EVENTS_FOR_WIDE_TRIES // max(1, log.last_idx)
    )
    for done, log_slice in enumerate(slices(Remains(log), targets)):
        progress("Trying the fault models", done, len(targets))
        violation, leaked = log_slice.violation, describe_leak(log_slice.finding.violations)
        version = versions.at(violation.idx)
        log_slice.suspects = tuple(
            f for f in log_slice.suspects if not known_bugs()[f].why_ruled_out(version)
        )
        scenario = reproduce(log_slice, wide=wide_tries > 0)
        faults = reproducing_faults(log_slice, scenario) if scenario else []
        if scenario and faults:
            evidence = (violation, leaked, request_objects(scenario.requests), list(scenario.assumptions))
            for bug in (known_bugs()[fault] for fault in faults):
                facts = (bug.id, bug.title, bug.affected, bug.first_fixed, bug.cleared_by != "nothing")
                yield Match(*facts, *evidence, bug.advice(version))
        else:
            events = event_rows(log, excerpt(log_slice, known).records) if wide_tries > 0 else []
            yield Unknown(violation, leaked, events, log_slice.incomplete, wide_tries > 0)
        wide_tries -= log_slice.widened
