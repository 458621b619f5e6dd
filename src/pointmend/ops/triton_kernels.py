"""Triton kernels for the index operators, on float32 clouds.

They have never run on a GPU: they are tested in Triton's interpreter and compiled for one, and their block sizes are
not tuned. Multiplications and additions are not fused, so that distances round as the reference's do.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from pointmend.ops.reference import finite

QUERIES_PER_BLOCK = 16
POINTS_PER_TILE = 128
_LAST_KEY = tl.constexpr(2**63 - 1)


@triton.jit
def _load_points(cloud: tl.tensor, rows: tl.tensor, size: tl.tensor) -> tuple:
    """x, y and z of some rows of a (3, size) cloud."""
    inside = rows < size
    x = tl.load(cloud + rows, mask=inside, other=0.0)
    y = tl.load(cloud + size + rows, mask=inside, other=0.0)
    z = tl.load(cloud + size + size + rows, mask=inside, other=0.0)
    return x, y, z


@triton.jit(do_not_specialize=["size", "count"])
def sample_kernel(points: tl.tensor, picks: tl.tensor, size: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr) -> None:
    """One program per cloud, which keeps every point and its gap to the nearest pick in registers."""
    batch = tl.program_id(0).to(tl.int64)
    cloud = points + batch * 3 * size
    rows = tl.arange(0, BLOCK)
    x, y, z = _load_points(cloud, rows, size)
    gaps = tl.where(rows < size, float("inf"), -1.0)
    step = 0
    while step < count:
        pick = tl.argmax(gaps, 0, tie_break_left=True)
        tl.store(picks + batch * count + step, pick.to(tl.int64))
        pick_x, pick_y, pick_z = _load_points(cloud, pick, size)
        dx, dy, dz = x - pick_x, y - pick_y, z - pick_z
        gaps = tl.where(rows == pick, -1.0, tl.minimum(gaps, dx * dx + dy * dy + dz * dz))
        step += 1


@triton.jit(do_not_specialize=["queries", "size"])
def search_kernel(
    query: tl.tensor,
    points: tl.tensor,
    indices: tl.tensor,
    queries: tl.tensor,
    size: tl.tensor,
    K: tl.constexpr,
    SLOTS: tl.constexpr,
    QUERIES: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """One program per block of queries, which passes over the cloud a tile at a time.

    A key is a squared distance's bits above the point's index, so keys are distinct and sort in the promised order.
    """
    blocks = tl.cdiv(queries, QUERIES)
    batch = (tl.program_id(0) // blocks).to(tl.int64)
    rows = tl.program_id(0) % blocks * QUERIES + tl.arange(0, QUERIES)
    query_x, query_y, query_z = _load_points(query + batch * 3 * queries, rows, queries)
    slots = tl.arange(0, SLOTS)[None, :]
    # The K best keys, in no order. They start distinct and above any real key; spare slots are below any.
    best = tl.where(slots < K, tl.full((QUERIES, SLOTS), _LAST_KEY, tl.int64) - slots, -1)
    worst = tl.max(best, 1)
    start = 0
    while start < size:
        columns = start + tl.arange(0, TILE)
        x, y, z = _load_points(points + batch * 3 * size, columns, size)
        dx, dy, dz = query_x[:, None] - x[None, :], query_y[:, None] - y[None, :], query_z[:, None] - z[None, :]
        keys = (dx * dx + dy * dy + dz * dz).to(tl.int32, bitcast=True).to(tl.int64) << 32 | columns[None, :]
        keys = tl.where(columns[None, :] < size, keys, _LAST_KEY)
        nearest = tl.min(keys, 1)
        if K == 1:
            best = tl.minimum(best, nearest[:, None])
        else:
            while tl.max((nearest < worst).to(tl.int32), 0) > 0:
                best = tl.where(best == worst[:, None], tl.minimum(best, nearest[:, None]), best)
                keys = tl.where(keys == nearest[:, None], _LAST_KEY, keys)
                worst, nearest = tl.max(best, 1), tl.min(keys, 1)
        start += TILE
    best = tl.where(slots < K, best, _LAST_KEY)
    for slot in range(K):
        key = tl.min(best, 1)
        tl.store(indices + (batch * queries + rows) * K + slot, key & 0x7FFFFFFF, mask=rows < queries)
        best = tl.where(best == key[:, None], _LAST_KEY, best)


def _by_axis(points: Tensor) -> Tensor:
    """(B, 3, N) and finite."""
    return finite(points).transpose(1, 2).contiguous()


def farthest_points(points: Tensor, count: int) -> Tensor:
    """As in `reference`."""
    batch, size, _ = points.shape
    picks = points.new_empty((batch, count), dtype=torch.int64)
    block = max(128, triton.next_power_of_2(size))
    warps = min(16, max(1, block // 256))
    with torch.cuda.device_of(points):
        sample_kernel[(batch,)](_by_axis(points), picks, size, count, block, num_warps=warps, enable_fp_fusion=False)
    return picks


def nearest_neighbors(query: Tensor, points: Tensor, k: int) -> Tensor:
    """As in `reference`."""
    batch, queries, _ = query.shape
    indices = query.new_empty((batch, queries, k), dtype=torch.int64)
    sizes = queries, points.shape[1], k, triton.next_power_of_2(k), QUERIES_PER_BLOCK, POINTS_PER_TILE
    with torch.cuda.device_of(points):
        launch = search_kernel[(batch * triton.cdiv(queries, QUERIES_PER_BLOCK),)]
        launch(_by_axis(query), _by_axis(points), indices, *sizes, enable_fp_fusion=False)
    return indices
