"""Find out by experiment which known bug reproduces each finding."""

from collections import defaultdict

from msgspec import Struct

from hindcast.core.forensics.findings import Finding, describe_leak, findings
from hindcast.core.forensics.windows import Exposure, exposures
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.forensics.diagnosis import Match, Unknown, experiments
from hindcast.store.log.reader import LogOrLocation, open_log


class Diagnosed(Struct, frozen=True):
    matches: list[Match]
    unknown: list[Unknown]
    leaked: dict[str, str]  # in all, by fault
    windows: list[Exposure]
    suspected: int  # findings, which are not diagnosed


def diagnose(log: LogOrLocation, *, thorough: bool = False, progress: Progress = silent) -> Diagnosed:
    """A match says that our model of the bug gives the same violation from the same requests.

    Unless `thorough`, only the first few findings that need it are tried with the whole cluster.
    """
    with open_log(log) as opened:
        found = findings(opened.violations())
        proven = [finding for finding in found if finding.proven]
        matches, unknown, by_fault = [], [], defaultdict[str, list[Finding]](list)
        for finding, outcome in experiments(opened, found, len(proven), progress, thorough):
            if isinstance(outcome, Unknown):
                unknown.append(outcome)
            else:
                matches.append(outcome)
                by_fault[outcome.fault].append(finding)
        progress("Counting windows", 0, None)
        windows = exposures(opened.records(sources=False), found, by_fault)
    leaked = {
        fault: describe_leak(v for finding in caused for v in finding.violations)
        for fault, caused in by_fault.items()
    }
    return Diagnosed(matches, unknown, leaked, windows, len(found) - len(proven))
