"""Import, bisect and query the recording that comes with the package."""

import tempfile
from importlib.resources import files
from pathlib import Path

from msgspec import Struct

from hindcast.core.text.shell import command_line
from hindcast.store.api.bisect import Bisected, bisect
from hindcast.store.api.import_ import Imported, import_files
from hindcast.store.api.sql import sql
from hindcast.store.execution.progress import Progress, silent
from hindcast.store.log.queries import QueryResult

_CAPTURES = ("scheduler.log.gz", "statedump.json.gz", "pods.json.gz")
_QUERY = "select scope, name, resource, recorded, recounted from books where recorded <> recounted"


class Demo(Struct, frozen=True):
    about: str  # how the recording was made
    log: str
    commands: list[str]  # those that give the next three results
    imported: Imported
    bisected: Bisected
    leaks: QueryResult


def demo(*, progress: Progress = silent) -> Demo:
    """Work in a new temporary folder, which is left there so that the log can be explored."""
    packaged, folder = files("hindcast.store") / "demo", Path(tempfile.mkdtemp(prefix="hindcast-demo-"))
    for name in _CAPTURES:
        (folder / name).write_bytes((packaged / name).read_bytes())
    captures, log = [folder / name for name in _CAPTURES], str(folder / "demo.db")
    return Demo(
        about=(packaged / "ABOUT.txt").read_text(encoding="utf-8"),
        log=log,
        commands=[
            command_line("import", *captures, "--log", log),
            command_line("bisect", log),
            command_line("sql", log, _QUERY),
        ],
        imported=import_files(captures, log, progress=progress),
        bisected=bisect(log),
        leaks=sql(log, _QUERY),
    )
