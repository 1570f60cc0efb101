"""Files that people bring but that cannot be imported, named for what they are."""

import re

from msgspec import Struct

from hindcast.core.importers.yunikorn.formats import CONSOLE_START


class UnreadFile(Struct, frozen=True):
    what: str  # and what to do instead, if there is something to say
    signature: re.Pattern[str]  # is searched for in the file's head
    quotes_lines: bool = False  # it can hold whole log lines, and would pass for a log with prefixes


UNREAD_FILES = (
    UnreadFile("a SQLite database", re.compile("\\A(?:SQLite format 3\0|7\x7f\x06)"), quotes_lines=True),
    UnreadFile(
        "an archive, to be unpacked first",
        re.compile(r"(?s)\A(?:PK\x03\x04|.{200,257}ustar[\0 ])"),
        quotes_lines=True,
    ),
    UnreadFile("a web page", re.compile(r"(?i)\A\s*<(?:!doctype )?html"), quotes_lines=True),
    UnreadFile("a queue configuration, which goes with --config", re.compile(r"(?m)^ *partitions: *\r?$")),
    UnreadFile(
        "a console log without logger names, as of YuniKorn 1.3 and earlier; only 1.4 and later can be read",
        re.compile(
            CONSOLE_START + r"\s*(?:scheduler/(?:partition|context)|objects/(?:application|queue))\.go:"
        ),
    ),
)
