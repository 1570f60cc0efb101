"""Cut a log down to the fewest requests, or recorded events, that show the same violation."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from hindcast.core.errors import InputError
from hindcast.core.forensics.findings import Finding, findings, precedence
from hindcast.core.forensics.shrinking.excerpt import Excerpt, excerpt
from hindcast.core.forensics.shrinking.reproduction import Reproduction, reproduce
from hindcast.core.forensics.shrinking.slicing import slices
from hindcast.core.gotest.refusals import Inexpressible, is_recounted
from hindcast.core.invariants.violations import INVARIANTS, Violation
from hindcast.core.text.suggest import unknown
from hindcast.core.workloads.scenario.writer import request_objects
from hindcast.store.catalogue import known_bugs
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.files.outputs import require_writable, write_scenario
from hindcast.store.files.reading import FilePath, display_name
from hindcast.store.forensics.remains import Remains
from hindcast.store.forensics.rows import as_record, event_rows
from hindcast.store.gotest import GoTest, write_go_test
from hindcast.store.log.location import Location, display
from hindcast.store.log.reader import EventRow, Log, LogOrLocation, open_log
from hindcast.store.log.recorder import Recorder


class Shrunk(Struct, frozen=True, kw_only=True):
    """`violation` is None if the log has no proven one. Nothing is written then."""

    violation: Violation | None = None
    suspected: int = 0  # findings, which are never shrunk
    requests: list[dict[str, Any]] = []  # the scenario; empty if no fault model reproduces the violation
    faults: list[str] = []  # to run it with
    assumptions: list[str] = []  # made in deriving the requests of an imported log
    events: list[EventRow] = []  # with their indexes in the whole log; asked for, or in place of a scenario
    minimal: bool = True  # False if a search was cut short
    out: str | None = None  # only if written
    out_log: str | None = None
    go_test: GoTest | None = None  # only if written
    go_test_refused: str | None = None  # why not, if one was asked for and there is a violation


def shrink(
    log: LogOrLocation,
    *,
    out: FilePath | None = None,
    out_log: Location | None = None,
    go_test: FilePath | None = None,
    invariant: str | None = None,
    progress: Progress = silent,
) -> Shrunk:
    """Shrinks the violation that `bisect` names. `out` is for the scenario, `out_log` for the events,
    and `go_test` for the scenario as a test of YuniKorn's core.
    """
    if invariant is not None and invariant not in INVARIANTS:
        raise InputError(unknown("invariant", invariant, INVARIANTS))
    if out is not None:
        require_writable(out, "scenario")
    if go_test is not None:
        require_writable(go_test, "generated test")
    names = [display_name(path) for path in (out, go_test) if path is not None]
    for name in names:
        if names.count(name) > 1 or (out_log is not None and name == display(out_log)):
            raise InputError(f"{name}: --out, --out-log and --go-test need a file each.")
    with open_log(log) as opened:
        violations = opened.violations()
        found = findings(violations)
        proven = (v for v in violations if v.certainty == "proven" and invariant in (None, v.invariant))
        if (violation := min(proven, key=precedence, default=None)) is None:
            return Shrunk(suspected=sum(not finding.proven for finding in found))
        finding = next(finding for finding in found if any(v is violation for v in finding.violations))
        progress("Slicing", 0, None)
        log_slice = next(slices(Remains(opened), [(finding, violation)]))
        progress("Shrinking", 0, None)
        scenario = reproduce(log_slice) if names or out_log is None else None
        evidence = excerpt(log_slice, violations) if out_log is not None or scenario is None else None
        if scenario and out is not None:
            write_scenario(out, scenario.requests)
        if evidence and out_log is not None:
            _write_log(opened, evidence, out_log)
        test, refusal = _export(go_test, scenario, finding) if go_test is not None else (None, None)
        return Shrunk(
            violation=violation,
            requests=request_objects(scenario.requests) if scenario else [],
            faults=list(scenario.faults) if scenario else [],
            assumptions=list(scenario.assumptions) if scenario else [],
            events=event_rows(opened, evidence.records) if evidence else [],
            minimal=all(result.minimal for result in (scenario, evidence) if result),
            out=display_name(out) if scenario and out is not None else None,
            out_log=None if out_log is None else display(out_log),
            go_test=test,
            go_test_refused=refusal,
        )


def _export(
    path: FilePath, scenario: Reproduction | None, finding: Finding
) -> tuple[GoTest | None, str | None]:
    """The test, or why there is none. A refusal must not lose the result of a long search."""
    if scenario is None:
        return None, "there is no scenario"
    if any(fault.startswith("YARN-") for fault in scenario.faults):
        return None, "the bug is YARN's, and the test is for YuniKorn"
    if not all(known_bugs()[fault].race_can_be_tested for fault in scenario.faults):
        return None, "the bug is a race inside the core, which a test cannot force from outside"
    if not any(map(is_recounted, finding.violations)):
        return None, "the test recounts YuniKorn's totals, and would pass in spite of this violation"
    try:
        return write_go_test(path, scenario.requests), None
    except Inexpressible as error:
        return None, str(error)


def _write_log(log: Log, evidence: Excerpt, location: Location) -> None:
    sourced = [replace(as_record(log.event(record.idx)), event=record.event) for record in evidence.records]
    with Recorder(location) as recorder:
        recorder.history.feed(replace(evidence, records=sourced).as_log())
