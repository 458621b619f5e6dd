"""Work out from its first lines how a text table is laid out: separator, number style, header and preamble."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from pointmend.errors import PointmendError
from pointmend.io.fields import position_names
from pointmend.io.notes import doubt

COMMENT = re.compile(r"\s*(?!#N/A|#[A-Z/0]+[!?])(?:#|//|%|!)+\s*")  # but not a spreadsheet's #N/A or #REF!
_DELIMITERS = (";", "\t", "|", ",", None)
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-", "-nan(ind)", "1.#qnan", "-1.#qnan", "-1.#ind"}
_CUT_NUMBER = re.compile(r"(?<!\S)-?[1-9]\d?\d? 0\d\d[.,]\d")
_NUMBERED_LABEL = re.compile(r"[^\W\d]\S*(\s+([^\W\d]\S*|\d+))+")
_SAMPLE_ROWS = 40
_SAMPLE_WIDTH = 4000
_MOST_TITLE_LINES = 30
_NO_POINTS = "holds no points: no line near its start has three numbers"


class NumberStyle(NamedTuple):
    """How numbers are spelled: the decimal mark, and the marks that may group thousands."""

    decimal: str
    grouping: str = ""

    def parse(self, cell: str) -> float | None:
        """The number in a cell, or None."""
        cell = cell.replace("−", "-")
        if self.grouping and re.fullmatch(rf"[-+]?[1-9]\d?\d?([{self.grouping}]\d{{3}})+([{self.decimal}]\d*)?", cell):
            cell = re.sub(f"[{self.grouping}]", "", cell)
        if "_" in cell or (self.decimal == "," and "." in cell):
            return None
        try:
            return float(cell.replace(self.decimal, "."))
        except ValueError:
            return None


PLAIN, DECIMAL_COMMA = NumberStyle("."), NumberStyle(",")
_SPACES = " \xa0\u2009\u202f"
# A file groups its digits with one kind of mark: beside a space, the comma in 1 006,370 can only be the decimal mark.
_STYLES = (
    PLAIN,
    DECIMAL_COMMA,
    *(NumberStyle(decimal, marks) for marks in (_SPACES, "'’") for decimal in ".,"),
    NumberStyle(".", ","),
    NumberStyle(",", "."),
)


@dataclass(frozen=True)
class Layout:
    """A table's shape. `kinds` has a letter a column: `f` real, `i` whole, `l` too long for float64, `t` text."""

    delimiter: str | None
    style: NumberStyle
    kinds: str
    names: list[str] | None
    first_row: int
    claimed: int | None


class Dialect(NamedTuple):
    """A separator and a number style, with the rows of cells that they make of a sample."""

    delimiter: str | None
    style: NumberStyle
    rows: list[list[str]]

    def numbers(self) -> list[str]:
        return [cell for cells in self.rows for cell in cells if self.style.parse(cell) is not None]

    def digits(self) -> int:
        return sum(map(str.isdigit, "".join(self.numbers())))

    def has_spaced_thousands(self) -> bool:
        """Whether a number has a space and a fraction. Without the fraction it might be a colour's three channels."""
        spaced = self.style.grouping == _SPACES
        return spaced and any(len(cell.split()) > 1 and self.style.decimal in cell for cell in self.numbers())

    def spaces_only_labels(self) -> bool:
        """Whether white space within its cells is only in labels such as 'wall 2', whose number is no value."""
        spaced = [cell for cells in self.rows for cell in cells if len(cell.split()) > 1]
        return bool(spaced) and all(map(_NUMBERED_LABEL.fullmatch, spaced))


def is_missing(cell: str) -> bool:
    """Whether a cell stands for no value."""
    return cell.lower() in _MISSING


def split_cells(line: str, delimiter: str | None) -> list[str]:
    """The cells of a line without quotes or padding; None splits at white space."""
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
    line = line.strip("\n") if delimiter else line.strip().replace("\t", " ")
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True))]
    except csv.Error:
        return [line]


def count_in(cells: list[str]) -> int | None:
    """The number of points, if a line holds that alone."""
    filled = [cell for cell in cells if cell]
    return int(filled[0]) if len(filled) == 1 and re.fullmatch(r"[0-9]{1,19}", filled[0]) else None


def _numbers(cells: list[str], style: NumberStyle) -> int:
    return sum(style.parse(cell) is not None for cell in cells)


def _point_rows(lines: list[str], delimiter: str | None, style: NumberStyle) -> list[list[str]]:
    """The rows with three or more numbers that have the commonest width."""
    rows = [cells for line in lines if _numbers(cells := split_cells(line, delimiter), style) >= 3]
    widths = Counter(len(cells) for cells in rows)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return [cells for cells in rows if len(cells) == width]


def _dialect(lines: list[str]) -> Dialect:
    """The separator and style under which most cells are numbers, with the rows that they give."""
    sample = [line for line in lines if line.strip(" \t\n,;|") and not COMMENT.match(line)]
    sample = [line[:_SAMPLE_WIDTH] for line in sample[-_SAMPLE_ROWS:]]
    delimiters = [mark for mark in _DELIMITERS if mark is None or any(mark in line for line in sample)]
    if any(mark in line for line in sample for mark in _SPACES[1:]):
        delimiters.append(" ")  # which leaves the spaces that group digits alone
    options = [Dialect(mark, style, _point_rows(sample, mark, style)) for style in _STYLES for mark in delimiters]
    scores = [len(option.numbers()) for option in options]
    best, *ties = (option for option, score in zip(options, scores, strict=True) if score == max(scores))
    if not best.rows:
        raise PointmendError(_NO_POINTS)
    if best.delimiter is None:  # splitting at white space makes more numbers, by cutting those with grouped digits
        spaced = (option for option in options if option.has_spaced_thousands() and option.digits() >= best.digits())
        if whole := next(spaced, None):
            return whole
        # It also makes more by cutting labels.
        marked = (option for option in options if option.delimiter and len(option.rows) >= len(best.rows))
        if labelled := [option for option in marked if option.spaces_only_labels()]:
            return max(labelled, key=lambda option: len(option.numbers()))
        if any(len(_CUT_NUMBER.findall(" ".join(cells))) > 1 for cells in best.rows):
            doubt("spaces may group its thousands as well as separate its values; if so, save it with semicolons")
    elif best.style.grouping == "," and any(tie.style.grouping == "." for tie in ties):
        raise PointmendError(
            f"has numbers whose decimal mark may be '.' or ',' ({' '.join(best.rows[0])[:60]!r}):"
            " save it without thousands separators"
        )
    return best


def _kind(cells: list[str], style: NumberStyle) -> str:
    filled = [cell for cell in cells if not is_missing(cell)]
    if not filled or 2 * _numbers(filled, style) < len(filled):
        return "t"
    if not all(re.fullmatch(r"[-+]?[0-9]{1,19}", cell) for cell in cells):
        return "f"
    return "l" if 2**53 < max(abs(int(cell)) for cell in cells) < 2**63 else "i"


def _numbers_columns(cells: list[str]) -> bool:
    """Whether a line is the 0, 1, 2... that pandas writes above columns without names."""
    cells = cells if cells[0] else cells[1:]
    return len(cells) >= 3 and cells == [str(index) for index in range(len(cells))]


def _starts_data(cells: list[str], kinds: str, style: NumberStyle) -> bool:
    """Whether a line is a point, even a damaged one, rather than a title or header."""
    numbers = _numbers(cells, style)
    if numbers == sum(not is_missing(cell) for cell in cells):
        return numbers >= 2
    in_place = [cell for cell, kind in zip(cells, kinds, strict=False) if kind != "t"]
    return len(cells) == len(kinds) and 2 * _numbers(in_place, style) > len(in_place)


def _names(preamble: list[str], delimiter: str | None, width: int) -> list[str] | None:
    """The header: the last line that names x, y and z, or else a last line with one word a column."""
    for line in reversed(preamble[-_SAMPLE_ROWS:]):
        line = COMMENT.sub("", line, count=1) if COMMENT.match(line) else line
        line = re.sub(r"^(columns|fields|format):? ", "", line, flags=re.IGNORECASE)
        for mark in (delimiter, *_DELIMITERS):
            cells = split_cells(line if mark else re.sub(r" (?=[(\[])", "", line), mark)
            if axes := position_names(cells):
                if not any(cells[width:]) and (len(cells) >= width or cells[:3] == axes):
                    return (cells + [""] * width)[:width]
                if cells[:3] == axes and mark is None:
                    return None
                if len(cells) == width - 1:  # R writes no name above its row labels
                    return ["", *cells]
                if mark is not None or len(cells) < width:
                    raise PointmendError(f"has {len(cells)} names in its header, but {width} values in a row")
    for line in reversed(preamble[-_SAMPLE_ROWS:]):
        cells = split_cells(line, delimiter)
        if any(cells) and count_in(cells) is None:
            named = len(cells) == width and sum(map(bool, cells)) >= 3 and not _numbers(cells, PLAIN)
            return cells if named and not COMMENT.match(line) else None
    return None


def find_layout(lines: list[str]) -> Layout:
    """The layout of a table that begins with `lines`."""
    if lines and "\0" in lines[0]:
        raise PointmendError("is not UTF-8 text: if it is UTF-16 ('Unicode text'), save it as UTF-8")
    delimiter, style, rows = _dialect(lines)
    if delimiter and _numbers_columns(split_cells(lines[0], delimiter)) and any("." in line for line in lines[1:3]):
        rows, lines = rows[1:] or rows, ["\n", *lines[1:]]
    kinds = "".join(_kind(list(column), style) for column in zip(*rows, strict=True))
    headers = [
        number
        for number, line in enumerate(lines[:_MOST_TITLE_LINES])
        if position_names(cells := split_cells(line[:_SAMPLE_WIDTH], delimiter)) and not _numbers(cells, style)
    ]
    # Numbers above the header are part of the title, unless they are rows like the others.
    header = min(headers, default=0)
    claimed = None
    for first_row, line in enumerate(lines):
        cells = split_cells(line[:_SAMPLE_WIDTH], delimiter)
        in_title = first_row < header and _numbers(cells, style) < len(kinds) - kinds.count("t")
        if not in_title and not COMMENT.match(line) and _starts_data(cells, kinds, style):
            if len(line) > _SAMPLE_WIDTH:
                kinds = "f" * len(split_cells(line, delimiter))
            return Layout(delimiter, style, kinds, _names(lines[:first_row], delimiter, len(kinds)), first_row, claimed)
        claimed = claimed if count_in(cells) is None else count_in(cells)
    raise PointmendError(_NO_POINTS)
