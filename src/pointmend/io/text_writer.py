"""Writing text tables: CSV, and space-separated XYZ, TXT and ASC."""

import re
from pathlib import Path

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.io.columns import TRIPLES, add_columns
from pointmend.io.decimals import format_numbers, padded
from pointmend.io.fields import Fields

_FORMULA_START = re.compile(r"(^|[;,])(?='*[ \"]*[=+\-@])")
_ROWS_AT_ONCE = 1 << 14


def _cell(text: str) -> str:
    """Text as a cell that splits no row and that no spreadsheet takes for a formula."""
    text = _FORMULA_START.sub(r"\1'", " ".join(text.replace("\0", " ").split()))
    return text if re.fullmatch(r"[\w.\[\]]+", text) else '"' + text.replace('"', '""') + '"'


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
        for start in range(0, len(cloud), _ROWS_AT_ONCE):
            blocks = []
            for column in columns.values():
                values = column[start : start + _ROWS_AT_ONCE]
                numeric = values.dtype.kind in "biuf"
                blocks.append(format_numbers(values) if numeric else padded([_cell(str(text)) for text in values]))
                blocks.append(np.full((len(values), 1), ord(delimiter), np.uint8))
            blocks[-1][:] = ord("\n")
            file.write(np.concatenate(blocks, axis=1).tobytes().translate(None, b"\0"))
