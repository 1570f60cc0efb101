"""The files that the page hands out."""

from starlette.responses import Response

from hindcast.cli.server.page.sql_view import csv_text
from hindcast.cli.server.page.visit import Visit
from hindcast.core.errors import InputError
from hindcast.core.forensics.findings import findings
from hindcast.core.workloads.scenario.writer import request_line
from hindcast.store.execution.progress import silent
from hindcast.store.log.reader import Log
from hindcast.store.report.page import render
from hindcast.store.report.ticket import ticket


def query_result(visit: Visit) -> Response:
    return _attachment(visit, csv_text(visit), "text/csv")


def report(visit: Visit) -> Response:
    page = visit.awaited(lambda: visit.later(visit.background.diagnoses, _report))
    return _attachment(visit, page, "text/html")


def markdown_ticket(visit: Visit) -> Response:
    text = visit.awaited(lambda: visit.later(visit.background.diagnoses, _ticket))
    return _attachment(visit, text, "text/markdown")


def reproduction(visit: Visit) -> Response:
    for match in visit.awaited(visit.diagnosis).matches:
        if (match.violation.id, match.fault) == (visit.number("id"), visit["fault"]):
            lines = "".join(f"{request_line(request)}\n" for request in match.requests)
            return _attachment(visit, lines, "application/x-ndjson")
    raise InputError(f"{visit.log.name}: no experiment reproduced that finding with that bug.")


def _report(log: Log) -> str:
    return render(log, findings(log.violations()), silent, None)


def _ticket(log: Log) -> str:
    return ticket(log, findings(log.violations()), silent, None)


def _attachment(visit: Visit, text: str, media_type: str) -> Response:
    disposition = {"Content-Disposition": f'attachment; filename="{visit.view}"'}
    return Response(text.encode(errors="backslashreplace"), media_type=media_type, headers=disposition)
