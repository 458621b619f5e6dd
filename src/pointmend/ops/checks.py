"""What the operators ask of their arguments. The kernels check no bounds, so nothing reaches them unchecked."""

from collections.abc import Sequence

from pointmend.errors import PointmendError

MAX_POINTS = 2_000_000_000  # The kernels keep indices in 32 bits.


def check_shape(name: str, shape: Sequence[int], *, batched: bool) -> None:
    """Refuse anything but (B, N, 3), or (N, 3) if not `batched`."""
    if len(shape) != 2 + batched or shape[-1] != 3:
        raise PointmendError(f"{name} must have shape {'(B, N, 3)' if batched else '(N, 3)'}, not {tuple(shape)}")
    if shape[-2] > MAX_POINTS:
        raise PointmendError(f"{name} has {shape[-2]:,} points; the limit is {MAX_POINTS:,}")


def distinct_count(name: str, wanted: int, size: int) -> int:
    """How many of the `wanted` indices a cloud of `size` points can give without repeating one."""
    if wanted < 0:
        raise PointmendError(f"{name} must not be negative, but is {wanted}")
    if size == 0 and wanted > 0:
        raise PointmendError("cannot choose points from an empty cloud")
    return min(wanted, size)
