"""A text header, and lines of numbers under it whose count it gives, as in PLY and PCD."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import BinaryIO

import numpy as np

from pointmend.errors import PointmendError
from pointmend.io.limits import check_complete

LINES_AT_ONCE = 1 << 14
_MOST_HEADER_BYTES = 1 << 18


def header_lines(file: BinaryIO) -> Iterator[list[str]]:
    """The words of each line at the start of a file, which is left just after the line last given."""
    start = file.read(_MOST_HEADER_BYTES)
    ending = b"\r" if re.match(rb"[^\r\n]*\r[^\r\n]", start) else b"\n"
    at = 0
    while end := start.find(ending, at) + 1:
        file.seek(end)
        if words := start[at:end].decode("utf-8-sig", "replace").split():
            yield words
        at = end


def check_no_more(lines: Iterable[str]) -> None:
    """Refuse rows of numbers beyond those that the header counts."""
    if re.match(r"\s*[-+.,0-9]+\s+[-+.0-9]", next(filter(str.strip, lines), "")):
        raise PointmendError("has more rows than its header claims")


def batches(lines: Iterable[str], count: int, things: str) -> Iterator[list[str]]:
    """Exactly `count` lines that are not blank, some thousands at a time."""
    found = 0
    while found < count:
        batch = list(islice(filter(str.strip, lines), min(LINES_AT_ONCE, count - found)))
        found += len(batch)
        if not batch or (found < count and not batch[-1].endswith("\n")):
            check_complete(found, count, things)
        yield batch


def with_decimal_points(lines: list[str]) -> list[str]:
    """Lines of numbers between spaces, as they would be without the decimal commas of some locales."""
    text = "".join(lines)
    return [line.replace(",", ".") for line in lines] if "," in text and "." not in text else lines


def _describe_fault(batch: list[str], width: int, first: int) -> str:
    for number, (line, plain) in enumerate(zip(batch, with_decimal_points(batch), strict=True), first):
        words = line.split()
        if len(words) != width:
            return f"row {number:,} has {len(words)} values, but the header declares {width}"
        for word, plain_word in zip(words, plain.split(), strict=True):
            try:
                float(plain_word)
            except ValueError:
                return f"row {number:,} has {word[:30]!r} where a number should be"
    return f"rows {first:,} to {first + len(batch) - 1:,} hold a value that does not fit its declared type"


def read_columns(lines: Iterable[str], count: int, types: list[np.dtype]) -> list[np.ndarray]:
    """`count` rows of one value per type, as float64 columns; 64-bit integers, which that would round, stay so."""
    record = np.dtype([("", dtype if dtype.kind in "iu" and dtype.itemsize == 8 else np.float64) for dtype in types])
    tables, done = [np.empty(0, record)], 0
    for batch in batches(lines, count, "points"):
        try:
            tables.append(np.loadtxt(with_decimal_points(batch), record, comments=None, ndmin=1))
        except ValueError:
            raise PointmendError(_describe_fault(batch, len(types), done + 1)) from None
        done += len(batch)
    return [np.concatenate([table[name] for table in tables]) for name in record.names or ()]
