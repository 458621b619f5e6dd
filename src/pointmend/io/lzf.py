"""The LZF decompression that `binary_compressed` PCD files use."""

from pointmend.errors import PointmendError

_BEST_RATIO = 88  # three bytes stand for at most 264


def decompress(packed: bytes, size: int) -> bytearray:
    """Unpack to exactly `size` bytes."""
    fault = PointmendError("has damaged compressed data")
    if size > _BEST_RATIO * len(packed):
        raise fault
    out = bytearray()
    at, end = 0, len(packed)
    try:
        while at < end:
            control = packed[at]
            if control < 32:
                start, at = at + 1, at + control + 2
                out += packed[start:at]
                continue
            length = (control >> 5) + 2
            if length == 9:
                at += 1
                length += packed[at]
            distance = ((control & 31) << 8) + packed[at + 1] + 1
            at += 2
            filled = len(out)
            start = filled - distance
            if start < 0 or filled > size:
                raise fault
            if distance >= length:
                out += out[start : start + length]
            else:
                out += (out[start:] * (length // distance + 1))[:length]
    except IndexError:
        raise fault from None
    if at != end or len(out) != size:
        raise fault
    return out
