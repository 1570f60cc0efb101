"""Printing results. Names come from other people's clusters, so each stays text wherever it goes."""

import csv
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import TextIO

import msgspec
import typer

from hindcast.core.errors import LogError
from hindcast.core.text.wording import printable

_JSON_LEAVES_RAW = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_MEASURED_ROWS = 1000
_WIDEST_PADDING = 60
_WIDTH = 110
_encoder = msgspec.json.Encoder(enc_hook=str, decimal_format="number")


def say(line: str = "", *, bold: bool = False, color: str | None = None) -> None:
    """Print one line of a result. Styles apply only on a terminal."""
    line = printable(line)
    if (bold or color) and sys.stdout.isatty():
        line = typer.style(line, bold=bold, fg=color)
    print(line)


def heading(text: str) -> None:
    say()
    say(text, bold=True)


def paragraph(text: str, opening: str = "  ", color: str | None = None) -> None:
    width = min(shutil.get_terminal_size((_WIDTH, 0)).columns, _WIDTH)
    for line in textwrap.wrap(
        printable(text),
        width,
        initial_indent=opening,
        subsequent_indent=" " * len(opening),
        break_long_words=False,
        break_on_hyphens=False,
    ):
        say(line, color=color)


def mention_rest(count: int) -> None:
    if count > 0:
        say(f"  ...and {count:,} more; --json lists them all.")


def suggest(*steps: tuple[str, str]) -> None:
    """What to ask next, each with its command on a line of its own, so that it can be pasted whole."""
    if steps:
        heading("Look further")
    for question, command in steps:
        say(f"  {question}")
        say(f"    {command}", color="cyan")


def warn(message: str, *, label: str = "warning") -> None:
    print(f"{label}:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def verdict_exit(found: bool, unfinished: str | None) -> typer.Exit:
    """A finding stands however the log ends, but only a whole log can be called clean."""
    return typer.Exit(1 if found else LogError.exit_status if unfinished else 0)


def print_json(result: object) -> None:
    print(_json(result, indent=2))


def print_json_list(items: Iterable[object]) -> None:
    """A JSON list, an item a line, without holding it all."""
    opening = "["
    for item in items:
        print(opening, _json(item), sep="\n  ", end="")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def print_columns(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, indent: int = 0, right: Sequence[str] = ()
) -> None:
    """Plain columns; numbers and those named in `right` align right. The first rows set the widths."""
    rows = iter(rows)
    first = list(islice(rows, _MEASURED_ROWS))
    if header:
        first.insert(0, header)
    columns = list(zip(*first, strict=True))
    widths = [
        min(max(len(printable(cell_text(cell))) for cell in cells), _WIDEST_PADDING) for cells in columns
    ]
    aligns = [
        str.rjust if cells[0] in right or any(type(cell) in (int, float) for cell in cells) else str.ljust
        for cells in columns
    ]
    for row in chain(first, rows):
        cells = (align(printable(cell_text(c)), w) for c, align, w in zip(row, aligns, widths, strict=True))
        print(" " * indent + "  ".join(cells).rstrip())


def print_facts(*facts: tuple[str, str]) -> None:
    """Labelled paragraphs. An empty one is left out, and a label is not repeated."""
    shown = [(label, text) for label, text in facts if text]
    indent, previous = " " * (max((len(label) for label, _ in shown), default=0) + 4), None
    for label, text in shown:
        opening = indent if label == previous else f"  {label}".ljust(len(indent))
        wrapper = textwrap.TextWrapper(
            _WIDTH, opening, indent, break_long_words=False, break_on_hyphens=False
        )
        print(wrapper.fill(printable(text)))
        previous = label


def print_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write_csv(sys.stdout, header, rows)


def write_csv(out: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """CSV in which text that a spreadsheet would run as a formula has a leading `'`."""
    shown = printable if out.isatty() else str
    writer = csv.writer(out)
    for row in chain([header], rows):
        writer.writerow(
            shown(f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else cell_text(c)) for c in row
        )


def cell_text(cell: object) -> str:
    if cell is None:
        return ""
    return _json(cell) if isinstance(cell, dict | list | bool) else str(cell)


def _json(value: object, indent: int = 0) -> str:
    text = msgspec.json.format(_encoder.encode(value), indent=indent).decode()
    return _JSON_LEAVES_RAW.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
