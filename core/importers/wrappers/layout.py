"""How a file was saved."""

import re
from enum import StrEnum

from msgspec import Struct

COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


class SavedAs(StrEnum):
    PLAIN = "plain"
    PREFIXED = "prefixed lines"
    JSON_LINES = "JSON lines"
    JSON = "JSON"
    YAML = "YAML"
    CSV = "CSV"


class Layout(Struct, frozen=True):
    container: SavedAs
    skip_chars: int = 0  # a prompt or HTTP headers, above a JSON document
    path: str = ""  # where a document keeps the line or the record
    of_records: bool = False  # the log is JSON records, as opposed to lines of text
    by_line: bool = False  # a JSON document has a top-level value on each line
    column: int = 0
    delimiter: str = ","
    terminated: bool = False  # as in Docker's files: a value without a newline goes on in the next
