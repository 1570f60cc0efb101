"""The one-file report. Every part has a limit, so the report on a day's log is as small as a minute's."""

from collections.abc import Sequence

from hindcast.core.forensics.findings import Finding
from hindcast.core.text.shell import command_line
from hindcast.store.execution.progress import Progress
from hindcast.store.forensics.details import coverage_of, next_steps
from hindcast.store.forensics.diagnosis import diagnose_findings
from hindcast.store.log.reader import Log
from hindcast.store.overview.axis import times_of, whole_axis
from hindcast.store.overview.queues import queue_tree, telling_resources
from hindcast.store.overview.series import resources_of
from hindcast.store.overview.standing import Standing
from hindcast.store.report.evidence import evidence_for
from hindcast.store.report.look import MOST_ROWS, environment, render_with_pod_names, short_name
from hindcast.store.report.timeline import timeline, with_coverage
from hindcast.store.report.verdict import verdict_on
from hindcast.store.report.waits import summarise_waits

_MOST_DETAILED = 3


def render(log: Log, found: Sequence[Finding], progress: Progress, scheduler_version: str | None) -> str:
    name, verdict = short_name(log.name), verdict_on(log, found)
    progress("Charting", 0, None)
    coverage, resources = coverage_of(log, log.last_idx), resources_of(log)
    axis = whole_axis(log)
    chart = (
        with_coverage(log, timeline(log, axis, resources[0], found), axis, coverage) if resources else None
    )
    detailed = [evidence_for(log, finding) for finding in found[:_MOST_DETAILED]]
    queues = queue_tree(Standing(log, log.last_idx, found))
    history = log.history_at()
    shown = {
        "name": name,
        "span": (log.time_of(log.first_idx), log.time_of(log.last_idx)) if log.last_idx else None,
        "state": history.state,
        "found": found,
        "times": times_of(log, (finding.violation.idx for finding in found[:MOST_ROWS])),
        "verdict": verdict,
        "waits": summarise_waits(log, history) if found else None,
        "diagnosis": diagnose_findings(
            log,
            found,
            scheduler_version=scheduler_version,
            most_experiments=_MOST_DETAILED,
            progress=progress,
        ),
        "coverage": coverage,
        "timeline": chart,
        "detailed": detailed,
        "queues": [row for n, row in enumerate(queues) if n < MOST_ROWS or row.findings][: 2 * MOST_ROWS],
        "queue_count": len(queues),
        "resources": telling_resources(queues, resources),
        "commands": [
            command_line("browse", name),
            *(command for first in detailed[:1] for _, command in next_steps(name, first.details)),
        ],
    }
    return render_with_pod_names(environment().get_template("report.html"), log, shown)
