"""Writing text tables: CSV, and space-separated XYZ, TXT and ASC."""

import re
from pathlib import Path
from typing import IO, Any

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.io.columns import TRIPLES, add_columns
from pointmend.io.fields import Fields

_FORMULA_START = re.compile(r"(^|[;,])(?='*[ \"]*[=+\-@])")
_ROWS_AT_ONCE = 1 << 14


def _cell(text: str) -> str:
    """Text as a cell that splits no row and that no spreadsheet takes for a formula."""
    text = _FORMULA_START.sub(r"\1'", " ".join(text.replace("\0", " ").split()))
    return text if re.fullmatch(r"[\w.\[\]]+", text) else '"' + text.replace('"', '""') + '"'


def _printable_values(values: np.ndarray) -> list[Any]:
    """Values whose `str` is the shortest text that reads back as each of them."""
    if values.dtype.kind == "f" and values.dtype.itemsize < 8:
        return list(map(str, values.astype(np.float32)))  # as Python floats they would gain digits
    if values.dtype.kind in "biuf":
        return list((values.astype(np.uint8) if values.dtype.kind == "b" else values).tolist())
    return [_cell(str(text)) for text in values]


def write_rows(file: IO[bytes], template: str, columns: list[np.ndarray]) -> None:
    """Write `template` once for each row of the (N,) columns, with their values in the places of its `{}`."""
    for start in range(0, len(columns[0]), _ROWS_AT_ONCE):
        parts = (_printable_values(column[start : start + _ROWS_AT_ONCE]) for column in columns)
        file.write("".join(map(template.format, *parts)).encode(errors="replace"))


def write(cloud: PointCloud, path: Path) -> None:
    """Write CSV under a header, or space-separated values with a comment for a header if there are attributes."""
    columns: Fields = dict(zip("xyz", cloud.positions.T, strict=True))
    for name, values in cloud.attributes.items():
        add_columns(columns, name, values, TRIPLES)
    is_csv = path.suffix.lower() == ".csv"
    delimiter = "," if is_csv else " "
    with path.open("wb") as file:
        if is_csv or cloud.attributes:
            header = delimiter.join(map(_cell, columns))
            file.write(f"{'' if is_csv else '# '}{header}\n".encode(errors="replace"))
        write_rows(file, delimiter.join(["{}"] * len(columns)) + "\n", list(columns.values()))
