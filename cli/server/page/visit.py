"""One request for a view: the log, the cursor, and the stretch of the timeline that is in view."""

import time
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

from starlette.requests import Request

from hindcast.cli.server.page.background import Background, Job, JobFailure, JobQueue, Underway
from hindcast.cli.server.page.links import Links
from hindcast.cli.server.replies import position, service_of, whole_number
from hindcast.core.errors import InputError
from hindcast.core.forensics.findings import Finding, findings
from hindcast.store.forensics.diagnosis import diagnose_findings
from hindcast.store.log.reader import Log
from hindcast.store.overview.axis import place_of, times_of, whole_axis, zoomed
from hindcast.store.overview.caches import GroupedFindings
from hindcast.store.overview.series import resources_of
from hindcast.store.overview.standing import Standing

_PATIENCE_S = 0.15  # for all of a view's jobs together. A small log's are mostly done by then
_SMALL_LOG_EVENTS = 50_000
_DOWNLOAD_POLL_S = 0.1
_MOST_EXPERIMENTS = 20


class Visit:
    def __init__(self, request: Request, log: Log) -> None:
        self.request, self.log = request, log
        self.view = request.url.path.rpartition("/")[2]
        self.background: Background = request.app.state.background
        # While it waits for a job, the browser names the end that it saw, or a growing log would outrun it.
        ends = [service_of(request).end_idx, whole_number(request, "end", log.last_idx)]
        log.end_at(log.resolve(min(log.last_idx, *(end for end in ends if end is not None))))
        at = (position(request, "at") or "").strip() or None
        self.idx = log.resolve(at)
        self.at_ns = times_of(log, [self.idx])[self.idx]
        self.whole = whole_axis(log)
        self.axis = zoomed(
            log, self.whole, position(request, "from") or None, position(request, "to") or None
        )
        self.place = place_of(log, self.whole, self.idx if at is None else at)
        self.link = Links(self.view, request.query_params, log.first_idx)
        self.is_small = log.last_idx - log.first_idx < _SMALL_LOG_EVENTS
        self._patient_until_s = time.monotonic() + _PATIENCE_S * self.is_small

    def __getitem__(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()

    def number(self, name: str, default: int = 0) -> int:
        return whole_number(self.request, name, default)

    @cached_property
    def grouped(self) -> GroupedFindings:
        return self.background.findings.of(self.log)

    @property
    def found(self) -> list[Finding]:
        """All of the log's findings, wherever the cursor is."""
        return self.grouped.found

    @cached_property
    def standing(self) -> Standing:
        return Standing(self.log, self.idx, self.found)

    @cached_property
    def resources(self) -> list[str]:
        """The one that is charted comes first."""
        return sorted(resources_of(self.log) or ["vcore"], key=lambda name: name != self["resource"])

    def finding(self) -> Finding:
        wanted = self.number("id")
        for finding in self.found:
            if any(violation.id == wanted for violation in finding.violations):
                return finding
        raise InputError(f"this log has no finding with the number {wanted}.")

    def later(
        self, queue: JobQueue, function: Callable[..., Any], *arguments: Any, key: Hashable = None
    ) -> Any:
        """A job's result, `Underway` or a `JobFailure`. `key` is what the result depends on, if not all it is given."""
        job = Job(function, self.log.location, self.log.last_idx, arguments)
        patience_s = max(self._patient_until_s - time.monotonic(), 0)
        return queue.result((function, (job.last_idx, arguments) if key is None else key), job, patience_s)

    def diagnosis(self) -> Any:
        """A log that grows is diagnosed again only when its findings change."""
        key = tuple((f.violation.id, f.proven, f.status, len(f.violations)) for f in self.found)
        return self.later(self.background.diagnoses, _diagnose, key=key)

    def awaited(self, ask: Callable[[], Any]) -> Any:
        """For a download, which has nothing to show meanwhile."""
        while isinstance(result := ask(), Underway):
            time.sleep(_DOWNLOAD_POLL_S)
        if isinstance(result, JobFailure):
            raise InputError(result.message)
        return result


def _diagnose(log: Log) -> object:
    return diagnose_findings(log, findings(log.violations()), most_experiments=_MOST_EXPERIMENTS)
