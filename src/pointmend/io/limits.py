"""How much a file may ask of the reader. Claims are checked before anything is allocated for them."""

from pointmend.errors import PointmendError

MOST_POINTS = 20_000_000
MOST_BYTES = 4 << 30
"""The most that the points of one file may take once unpacked."""


def check_size(points: int, row_bytes: int = 0) -> None:
    """Refuse a number of points, each of `row_bytes`, that is past the limits."""
    if points > MOST_POINTS:
        raise PointmendError(f"claims {points:,} points, more than the limit of {MOST_POINTS:,}")
    if points * row_bytes > MOST_BYTES:
        raise PointmendError(f"claims {points * row_bytes:,} bytes of points, more than the limit of {MOST_BYTES:,}")


def check_complete(found: int, claimed: int, things: str = "points") -> None:
    """Refuse a file that holds less than its header promises."""
    if found < claimed:
        raise PointmendError(f"is truncated: the header claims {claimed:,} {things}, but there are only {found:,}")


def header_count(word: str, what: str) -> int:
    """A count from a text header."""
    if not (word.isascii() and word.isdigit() and len(word) < 20):
        raise PointmendError(f"has a damaged header: {what} is {word[:30]!r}, not a count")
    return int(word)
