"""Name the known bug behind each finding."""

from collections import defaultdict

from msgspec.structs import asdict

from hindcast.core.forensics.findings import Finding, describe_leak, findings
from hindcast.core.forensics.windows import Exposure, exposures
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.forensics.details import covered_at_cut
from hindcast.store.forensics.diagnosis import Diagnosis, diagnose_findings
from hindcast.store.log.reader import LogOrLocation, open_log


class Diagnosed(Diagnosis, frozen=True):
    leaked: dict[str, str]  # in all, by the fault that matches
    windows: list[Exposure]
    suspected: int  # findings, which get candidates but no experiment
    unfinished: str | None = None  # why the lack of a finding is no all-clear


def diagnose(
    log: LogOrLocation,
    *,
    scheduler_version: str | None = None,
    thorough: bool = False,
    progress: Progress = silent,
) -> Diagnosed:
    """A match says that our model of the bug gives the same violation from the same requests. A candidate
    says only that the bug's symptoms fit. `scheduler_version` overrides the version that the log states.

    Unless `thorough`, only the first few findings that need it are tried with the whole cluster.
    """
    with open_log(log) as opened:
        found = findings(opened.violations())
        diagnosis = diagnose_findings(
            opened, found, scheduler_version=scheduler_version, thorough=thorough, progress=progress
        )
        finding_of = {id(finding.violation): finding for finding in found}
        by_fault = defaultdict[str, list[Finding]](list)
        for match in diagnosis.matches:
            by_fault[match.fault].append(finding_of[id(match.violation)])
        progress("Counting windows", 0, None)
        windows = exposures(
            opened.base_history(), opened.records(sources=False), found, by_fault, covered_at_cut(opened)
        )
    leaked = {
        fault: describe_leak(v for finding in caused for v in finding.violations)
        for fault, caused in by_fault.items()
    }
    suspected = sum(not finding.proven for finding in found)
    return Diagnosed(
        **asdict(diagnosis), leaked=leaked, windows=windows, suspected=suspected, unfinished=opened.unfinished
    )
