"""What a log's findings come to, in plain words."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from hindcast.core.diagnosis.candidates import Candidate
from hindcast.core.forensics.coverage import GOOD_FOR, NO_SCHEDULER, Coverage
from hindcast.core.forensics.findings import Finding, describe_leak, verdict
from hindcast.core.text.times import clock
from hindcast.core.text.wording import plural, sentence
from hindcast.store.forensics.details import is_cluster_only
from hindcast.store.forensics.diagnosis import Diagnosis, Match, Unknown
from hindcast.store.log.reader import Log
from hindcast.store.overview.axis import times_of


class Verdict(NamedTuple):
    tone: Literal["proven", "suspected", "clean", "plain"]
    status: str
    headline: str
    tally: str
    finding: Finding | None  # the one to look at first
    onset_ns: int = 0
    lasted_ns: int = 0


class NamedBug(NamedTuple):
    """A known bug, and how the findings point to it."""

    best: Match | Candidate
    sure: Literal["reproduced", "likely", "possible"]
    findings: int


def is_imported(log: Log) -> bool:
    """No source reports every book, and Hindcast's own scheduler leaves none out."""
    return bool(log.database.rows("select 1 from uncovered_spans limit 1"))


def verdict_on(log: Log, found: Sequence[Finding]) -> Verdict:
    if not log.last_idx:
        return Verdict(
            "plain", "Empty", "There is nothing to show yet.", sentence(log.unfinished or ""), None
        )
    tally = verdict(found, log.last_idx - log.first_idx + 1, is_imported(log))
    if log.unfinished:
        tally += f" But {log.unfinished}"
    if log.first_idx > 1:
        tally += f" What happened before {clock(log.time_of(log.first_idx))} was pruned."
    if not found:
        if log.unfinished:
            return Verdict("plain", "Unfinished", "Nothing is wrong so far.", tally, None)
        if is_cluster_only(log):
            return Verdict("plain", "Not checked", NO_SCHEDULER, GOOD_FOR, None)
        scope = " in what could be checked" if is_imported(log) else ""
        return Verdict("clean", "No findings", f"Nothing is wrong{scope}.", tally, None)
    first = min(found, key=lambda finding: (not finding.proven, finding.last_healed is not None))
    healed = first.last_healed
    ended_idx = healed.healed_idx if healed and healed.healed_idx else log.last_idx
    times = times_of(log, (first.violation.idx, ended_idx))
    since = first, times[first.violation.idx], times[ended_idx] - times[first.violation.idx]
    if not first.proven:
        return Verdict(
            "suspected", "Suspected", "Something looks wrong, but nothing proves it.", tally, *since
        )
    if healed:
        return Verdict(
            "suspected", "Proven, and over", "Something went wrong, and has since ended.", tally, *since
        )
    leak = describe_leak(violation for finding in found for violation in finding.violations)
    headline = (
        f"The scheduler has leaked {leak}." if leak else "The scheduler went wrong, and has not recovered."
    )
    return Verdict("proven", "Proven, and still open", headline, tally, *since)


def named_bugs(diagnosis: Diagnosis, finding: Finding | None = None) -> list[NamedBug]:
    """For one finding or for them all, the surest first."""
    entries: list[Match | Candidate] = [*diagnosis.matches, *diagnosis.candidates]
    by_fault: dict[str, list[NamedBug]] = {}
    for entry in entries:
        if finding is None or _is_about(entry, finding):
            named = NamedBug(entry, "reproduced" if isinstance(entry, Match) else entry.confidence, 1)
            by_fault.setdefault(entry.fault, []).append(named)
    bugs = (min(alike, key=_doubt)._replace(findings=len(alike)) for alike in by_fault.values())
    return sorted(bugs, key=_doubt)


def unreproduced(diagnosis: Diagnosis, finding: Finding) -> Unknown | None:
    return next((entry for entry in diagnosis.unknown if _is_about(entry, finding)), None)


def _is_about(entry: Match | Candidate | Unknown, finding: Finding) -> bool:
    return any(entry.violation.id == violation.id for violation in finding.violations)


def _doubt(bug: NamedBug) -> int:
    return ("reproduced", "likely", "possible").index(bug.sure)


def caveats(coverage: Coverage) -> str:
    """What an imported log could not show, in a few sentences."""
    gaps = [f"The records have {plural(len(coverage.gaps), 'gap')}."] if coverage.gaps else []
    if coverage.cluster_only:  # the verdict has said why
        return " ".join(["None of the scheduler's totals could be checked.", *gaps])
    return " ".join([*coverage.summary(), *gaps])
