"""Files that a job writes beside a log."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from xopen import xopen

from hindcast.core.errors import InputError
from hindcast.core.workloads.scenario import reader
from hindcast.core.workloads.scenario.writer import Timed, scenario_lines
from hindcast.store.files.reading import FilePath, display_name, read_lines

STDOUT = "-"
_LONGEST_GENERATED = 1 << 20
_SQLITE_HEADER = b"SQLite format 3\0"


def require_writable(
    path: FilePath, kind: Literal["scenario", "web page", "generated ticket", "generated test"]
) -> None:
    """Call it before the work, which may take hours."""
    name, file = display_name(path), Path(path)
    if os.fspath(path) == STDOUT:
        raise InputError("--out needs a file here, not standard output.")
    if os.path.isdir(file) or not os.access(file if os.path.exists(file) else file.parent, os.W_OK):
        raise InputError(f"{name}: cannot be written; name a file in a folder that you can write to.")
    if not os.path.isfile(file):
        return
    # A log or the evidence is one slip of tab completion away, so only a file of the same kind is replaced.
    with _translating(path), file.open("rb") as existing:
        head = existing.read(len(_SQLITE_HEADER))
    if head == _SQLITE_HEADER:
        raise InputError(f"{name}: is a database; choose another file to write.")
    alike = (
        _is_scenario(file)
        if kind == "scenario"
        else _is_page(file, head)
        if kind == "web page"
        else _is_ours(file)
    )
    if head and not alike:
        raise InputError(f"{name}: exists and is not a {kind}; remove it, or choose another file to write.")


def _is_page(file: Path, head: bytes) -> bool:
    return file.suffix in (".html", ".htm") or head.lower().startswith(b"<!doctype html")


def _is_ours(file: Path) -> bool:
    with _translating(file), file.open("rb") as existing:
        return b"Written by `hindcast " in existing.read(_LONGEST_GENERATED)


def _is_scenario(file: Path) -> bool:
    with suppress(InputError):
        return any(reader.read_lines(read_lines(file), display_name(file)))
    return False


def write_bytes(path: FilePath, content: bytes) -> None:
    with _translating(path):
        Path(path).write_bytes(content)


def write_scenario(path: FilePath, requests: Iterable[Timed]) -> int:
    """Writes JSON Lines, or YAML or a compressed file if the name says so. Returns how many requests."""
    prefix = "- " if {".yaml", ".yml"}.intersection(Path(path).suffixes) else ""
    lines = [f"{prefix}{line}\n".encode() for line in scenario_lines(requests)]
    if path == STDOUT:
        sys.stdout.buffer.writelines(lines)
    else:
        with _translating(path), xopen(path, "wb", threads=0) as file:
            file.writelines(lines)
    return len(lines)


@contextmanager
def _translating(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{display_name(path)}: cannot be written: {error.strerror}.") from error
