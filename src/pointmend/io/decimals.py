"""Numbers to decimal text that reads back exactly, a whole column at a time."""

import numpy as np

_WIDTH = 24
_POWERS = np.array([float(10**exponent) for exponent in range(23)])  # all exact
_WHOLE_POWERS = 10 ** np.arange(19, dtype=np.int64)
_FOUR_DIGITS = np.frombuffer("".join(f"{number:04}" for number in range(10_000)).encode(), np.uint32)
_FROM = (np.arange(_WIDTH) >= np.arange(_WIDTH + 1)[:, None]).astype(np.uint8) * 255


def _halves(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split doubles into two parts of 26 bits, whose products are exact (Veltkamp)."""
    spread = values * (2.0**27 + 1)
    high = spread - (spread - values)
    return high, values - high


def _rounded_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The integer nearest the true product, even where a double cannot hold it (Dekker)."""
    product = left * right
    (a, b), (c, d) = _halves(left), _halves(right)
    error = a * c - product + a * d + b * c + b * d
    return np.rint(product).astype(np.int64) + np.rint(error).astype(np.int64)


def _digits(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`digits` and `places` such that digits / 10**places reads back as each size, with no needless zeros."""
    few, enough = (6, 9) if sizes.dtype == np.float32 else (15, 17)
    wide = sizes.astype(np.float64)
    exponents = np.floor(np.log10(np.where(wide > 0, wide, 1))).astype(np.int64)
    places = np.maximum(few - 1 - exponents, 1)
    rounded = np.rint(wide * _POWERS[places])
    digits = rounded.astype(np.int64)
    longer = np.flatnonzero((rounded / _POWERS[places]).astype(sizes.dtype) != sizes)
    places[longer] = np.maximum(enough - 1 - exponents[longer], 1)
    digits[longer] = _rounded_product(wide[longer], _POWERS[places[longer]])
    for step in (8, 4, 2, 1):
        shorter = digits // 10**step
        spare = (shorter * 10**step == digits) & (places > step)
        digits, places = np.where(spare, shorter, digits), places - step * spare
    return digits, places


def _characters(digits: np.ndarray) -> np.ndarray:
    groups = np.empty((len(digits), _WIDTH // 4), np.uint32)
    for column in reversed(range(_WIDTH // 4)):
        rest = digits // 10_000
        groups[:, column] = _FOUR_DIGITS[digits - rest * 10_000]
        digits = rest
    return groups.view(np.uint8)


def padded(texts: list[str]) -> np.ndarray:
    """Texts as rows of bytes, filled up with NULs."""
    return np.array([text.encode(errors="replace") for text in texts], "S").view(np.uint8).reshape(len(texts), -1)


def format_numbers(values: np.ndarray) -> np.ndarray:
    """One row of characters per number. NULs are filler, to be deleted."""
    if values.dtype.kind == "f":
        values = values.astype(np.float32 if values.dtype.itemsize <= 4 else np.float64)
        sizes = np.abs(values)
        usual = ((sizes > 2e-6) & (sizes < 1e13)) | (sizes == 0)
        digits, places = _digits(np.where(usual, sizes, 0))
    else:
        usual = np.abs(values.astype(np.float64)) < 1e17
        digits, places = np.abs(np.where(usual, values, 0).astype(np.int64)), np.zeros(len(values), np.int64)
    point = _WIDTH - places
    start = np.minimum(_WIDTH - np.searchsorted(_WHOLE_POWERS, digits, side="right"), point - 1)
    characters, fraction = _characters(digits), _FROM.take(point, axis=0)
    parts = [
        np.signbit(values)[:, None] * np.uint8(ord("-")),
        (characters & _FROM.take(start, axis=0) & ~fraction)[:, start.min() : point.max()],
        (places > 0)[:, None] * np.uint8(ord(".")),
        (characters & fraction)[:, point.min() :],
    ]
    text = np.concatenate(parts, axis=1)
    if not usual.all():
        others = padded([repr(value) for value in values[~usual].tolist()])
        text = np.pad(text, [(0, 0), (0, max(0, others.shape[1] - text.shape[1]))])
        text[~usual] = np.pad(others, [(0, 0), (0, text.shape[1] - others.shape[1])])
    return text
