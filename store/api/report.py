"""Write one self-contained HTML page about a log, or the text of a ticket."""

from pathlib import Path

from msgspec import Struct

from hindcast.core.forensics.findings import findings
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.files.outputs import require_writable, write_bytes
from hindcast.store.files.reading import FilePath, display_name
from hindcast.store.log.reader import LogOrLocation, open_log
from hindcast.store.report.page import render
from hindcast.store.report.ticket import ticket


class Reported(Struct, frozen=True):
    path: str
    size_bytes: int
    findings: int


def report(
    log: LogOrLocation, out: FilePath, *, scheduler_version: str | None = None, progress: Progress = silent
) -> Reported:
    """A page with the verdict, charts, source lines and gaps; or, if `out` ends in `.md`, a ticket."""
    is_ticket = Path(out).suffix.lower() in (".md", ".markdown")
    require_writable(out, "generated ticket" if is_ticket else "web page")
    with open_log(log) as opened:
        found = findings(opened.violations())
        page = (ticket if is_ticket else render)(opened, found, progress, scheduler_version).encode()
    write_bytes(out, page)
    return Reported(display_name(out), len(page), len(found))
