"""Lengths as users give them: in a file's units, or as a percentage of the object's radius."""

import math
from typing import NamedTuple

from pointmend.errors import PointmendError


class Length(NamedTuple):
    value: float
    relative: bool = True

    @classmethod
    def parse(cls, text: str, option: str) -> "Length":
        """`0.02` is in the file's units and `2%` is of the radius."""
        relative = text.strip().endswith("%")
        try:
            value = float(text.strip().removesuffix("%"))
        except ValueError:
            value = math.nan
        if not 0 <= value < math.inf:
            raise PointmendError(f"{option} takes a number such as 0.02 or a percentage such as 2%, not {text!r}")
        return cls(value / 100 if relative else value, relative)

    def given(self, radius: float) -> float:
        """The length in the file's units."""
        return self.value * radius if self.relative else self.value
