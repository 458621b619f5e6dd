from dataclasses import dataclass
from typing import Literal

import pytest

from pointmend import PointmendError
from pointmend.settings import override


@dataclass(frozen=True)
class Inner:
    rate: float = 1.0
    sizes: tuple[int, ...] = (1,)


@dataclass(frozen=True)
class Outer:
    inner: Inner = Inner()
    kind: Literal["a", "b"] = "a"
    count: int = 1
    ends: tuple[float, float] = (0.0, 1.0)


def test_nested_values_come_as_mappings_or_dotted_keys():
    assert override(Outer(), {"inner": {"rate": 2}, "inner.sizes": [3, 4], "kind": "b"}) == Outer(
        Inner(2.0, (3, 4)), "b"
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"inner.rat": 1}, "unknown setting 'inner.rat'; choose from rate, sizes"),
        ({"count.x": 1}, "unknown setting 'count.x'"),
        ({"count": True}, "takes an integer"),
        ({"kind": "c"}, "one of a, b"),
        ({"inner.sizes": [1.5]}, "each item an integer"),
        ({"ends": [0, 1, 2]}, "takes a list of 2, each item a number"),
    ],
)
def test_wrong_settings_are_named(values, message):
    with pytest.raises(PointmendError, match=message):
        override(Outer(), values)
