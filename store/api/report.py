"""Write one self-contained HTML page about a log."""

from msgspec import Struct

from hindcast.core.forensics.findings import findings
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.files.outputs import require_writable, write_bytes
from hindcast.store.files.reading import FilePath, display_name
from hindcast.store.log.reader import LogOrLocation, open_log
from hindcast.store.report.page import render


class Reported(Struct, frozen=True):
    path: str
    size_bytes: int
    findings: int


def report(log: LogOrLocation, out: FilePath, *, progress: Progress = silent) -> Reported:
    """The verdict, charts, lane diagrams, source lines and gaps. The page loads nothing else."""
    require_writable(out, "web page")
    with open_log(log) as opened:
        found = findings(opened.violations())
        page = render(opened, found, progress).encode()
    write_bytes(out, page)
    return Reported(display_name(out), len(page), len(found))
