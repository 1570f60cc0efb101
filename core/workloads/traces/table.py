"""A CSV file as a spreadsheet may have saved it: any separator, titles above, blank rows between."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct

from hindcast.core.errors import InputError
from hindcast.core.text.csv_rows import CsvError, csv_reader
from hindcast.core.text.suggest import did_you_mean, quoted

_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_WHOLE = re.compile(r"\+?([0-9]{1,18})(?:[.,]0{1,2})?")
_GROUPED = re.compile(r"[0-9]{1,3}([ \u00a0\u202f'\u2019.,])[0-9]{3}(?:\1[0-9]{3}){0,4}")
_SCIENTIFIC = re.compile(r"([0-9])[.,]([0-9]{1,17})[eE]\+?([0-9]{1,2})")


class Row(Struct, frozen=True):
    where: str
    cells: dict[str, str]
    decimal_marks: str  # those that the file may be using

    def text(self, column: str) -> str:
        cell = self.cells.get(column, "")
        if _CONTROL.search(cell):
            raise InputError(f"{self.where}: {column} {quoted(cell)} has a control character")
        return cell

    def name(self, column: str) -> str:
        if not self.cells[column]:
            raise InputError(f"{self.where}: {column} is empty")
        return self.text(column)

    def whole(self, column: str) -> int:
        cell = self.cells[column]
        if match := _WHOLE.fullmatch(cell):
            return int(match[1])
        # `12.000` is twelve in one locale and twelve thousand in another.
        if (match := _GROUPED.fullmatch(cell)) and (
            cell.count(match[1]) > 1 or match[1] not in self.decimal_marks
        ):
            return int(cell.replace(match[1], ""))
        # `1.25E+07` has lost its last digits, while `1.2000E+04` has not.
        if match := _SCIENTIFIC.fullmatch(cell):
            digits, places = match[1] + match[2], int(match[3]) + 1
            if len(digits) >= places and not digits[places:].strip("0"):
                return int(digits[:places])
        advice = "save the column as plain digits, with no sign, separators or exponent"
        cause = f"{quoted(cell)} is not clearly a whole number; {advice}" if cell else "is empty"
        raise InputError(f"{self.where}: {column} {cause}")


class Table(Struct, frozen=True):
    source: str
    text: str
    separator: str
    header_line: int
    columns: list[str]

    def rows(self, required: Sequence[str], optional: Sequence[str]) -> Iterator[Row]:
        self._check_header(required, optional)
        reader = csv_reader(
            io.StringIO(self.text, newline=""), delimiter=self.separator, skipinitialspace=True
        )
        width = max(position for position, name in enumerate(self.columns, 1) if name)
        decimal_marks = "." if self.separator == "," else ".,"
        try:
            for cells in reader:
                cells = [cell.strip() for cell in cells]
                if reader.line_num <= self.header_line or not self._is_data(cells):
                    continue
                where = f"{self.source}:{reader.line_num}"
                if any(cells[len(self.columns) :]) or set(self.columns[len(cells) :]).intersection(required):
                    raise InputError(f"{where}: the row has {len(cells)} cells, but the header has {width}")
                yield Row(where, dict(zip(self.columns, cells, strict=False)), decimal_marks)
        except CsvError as error:
            raise InputError(f"{self.source}:{reader.line_num}: not valid CSV: {error}") from None

    def _is_data(self, cells: list[str]) -> bool:
        """False for a blank row, a row of totals or the header again."""
        first = next(filter(None, cells), "")
        renamed = (_column_name(cell) != name for cell, name in zip(cells, self.columns, strict=False))
        return bool(first) and not _TOTAL.fullmatch(first) and any(renamed)

    def _check_header(self, required: Sequence[str], optional: Sequence[str]) -> None:
        where = f"{self.source}:{self.header_line}"
        others = [column for column in self.columns if column not in (*required, *optional)]
        for name in (*required, *optional):
            if self.columns.count(name) > 1:
                raise InputError(f"{where}: there are two columns named {name}")
            # A misspelt optional column would otherwise be read as absent.
            near = next((other for other in others if did_you_mean(other, [name], cutoff=0.85)), None)
            if name not in self.columns and (name in required or near):
                advice = f"; rename {quoted(near)}" if near else ""
                raise InputError(f"{where}: the column {name} is missing{advice}")


def find_table(text: str, source: str, known: Sequence[str]) -> Table | None:
    """The table whose header is the first line to hold two of the known column names."""
    for number, line in enumerate(islice(io.StringIO(text[: 1 << 16], newline=""), _ROWS_ABOVE_HEADER), 1):
        for separator in _SEPARATORS:
            cells: list[str] = next(csv_reader([line], delimiter=separator, skipinitialspace=True), [])
            columns = [_column_name(cell) for cell in cells]
            if len(set(columns).intersection(known)) >= 2:
                return Table(source, text, separator, number, columns)
    return None


def _column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())
