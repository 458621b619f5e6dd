"""The rows of a text table. Clean batches go through NumPy's parser; others are read cell by cell."""

import math
from typing import Any

import numpy as np

from pointmend.errors import PointmendError
from pointmend.io.text.layout import COMMENT, DECIMAL_COMMA, PLAIN, Layout, count_in, is_missing, split_cells

_DTYPES = {"f": np.float64, "i": np.float64, "l": np.int64, "t": object}


class NotANumberError(PointmendError):
    """A cell holds text in a column that began with numbers."""


class RowParser:
    """Parses consecutive batches of lines, and adds up the point counts announced between them."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.claimed = layout.claimed
        self._record = np.dtype([("", _DTYPES[kind]) for kind in layout.kinds])
        self._next_line = layout.first_row + 1
        self._footer = ""

    def parse(self, lines: list[str]) -> list[np.ndarray]:
        """One array per column."""
        table = None if self._footer else self._parse_clean(lines)
        if table is None:
            rows = (self._parse_line(line, number) for number, line in enumerate(lines, self._next_line))
            table = np.array([row for row in rows if row], self._record)
        self._next_line += len(lines)
        columns = [table[name] for name in self._record.names or ()]
        return [
            column.astype(np.dtypes.StringDType() if column.dtype == object else column.dtype) for column in columns
        ]

    def _parse_clean(self, lines: list[str]) -> np.ndarray | None:
        layout = self.layout
        if layout.style == DECIMAL_COMMA and layout.delimiter != "," and "t" not in layout.kinds:
            text = "".join(lines)
            if "." in text:
                return None
            lines = text.replace(",", ".").split("\n")
        elif layout.style != PLAIN:
            return None
        if not any(map(str.strip, lines)) or ("t" in layout.kinds and any(line.count('"') % 2 for line in lines)):
            return None
        try:
            return np.loadtxt(lines, self._record, comments=None, delimiter=layout.delimiter, quotechar='"', ndmin=1)
        except ValueError:
            return None

    def _parse_line(self, line: str, number: int) -> tuple[Any, ...] | None:
        layout = self.layout
        cells = split_cells(line.replace("\x1a", ""), layout.delimiter)
        if not any(cells) or COMMENT.match(line) or cells == layout.names:
            return None
        if layout.delimiter and line.count('"') % 2 and f'{layout.delimiter}"' in line:
            raise PointmendError(f"line {number:,} has a quoted text with a line break in it: remove the break")
        if self.claimed is not None and (count := count_in(cells)) is not None:
            self.claimed += count
            return None
        if self._is_note(line, cells):  # harmless below the last point, and a fault above it
            self._footer = self._footer or f"line {number:,} is not a point: {line.strip()[:40]!r}"
            return None
        if self._footer:
            raise PointmendError(self._footer)
        width = len(layout.kinds)
        if any(cells[width:]) or len(cells) < len(layout.kinds.rstrip("t")):
            cut = "" if line.endswith("\n") or len(cells) > width else "; the file may be truncated"
            raise PointmendError(f"line {number:,} has {len(cells)} values, but the other rows have {width}{cut}")
        cells += [""] * (width - len(cells))
        return tuple(self._parse_cell(cell, kind, number) for cell, kind in zip(cells, layout.kinds, strict=False))

    def _is_note(self, line: str, cells: list[str]) -> bool:
        if cells[0][:1] in "+-.0123456789" or self.layout.style.parse(cells[0]) is not None or is_missing(cells[0]):
            return False
        return "\0" not in line and sum(self.layout.style.parse(cell) is not None for cell in cells) < 2

    def _parse_cell(self, cell: str, kind: str, number: int) -> str | float:
        if kind == "t":
            return cell
        value = self.layout.style.parse(cell)
        if kind == "l":
            if cell.isascii() and value is not None and cell.lstrip("+-").isdigit() and abs(value) < 2**63:
                return int(cell)
            raise NotANumberError(f"line {number:,} has {cell[:30]!r} in a column of 64-bit whole numbers")
        if value is None and not is_missing(cell):
            mark = f" with '{self.layout.style.decimal}' as its decimal mark" if {",", "."} & set(cell) else ""
            raise NotANumberError(f"line {number:,} has {cell[:30]!r} where a number{mark} should be")
        return math.nan if value is None else value
