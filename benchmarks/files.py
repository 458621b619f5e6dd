"""CPU time to write and read a coloured cloud in survey coordinates: `python benchmarks/files.py [POINTS]`."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from pointmend import PointCloud, read, write

SUFFIXES = (".ply", ".pcd", ".npy", ".las", ".laz", ".xyz")


def make_cloud(count: int) -> PointCloud:
    """Random points to the millimetre, the last tenth at full precision as restored points are."""
    rng = np.random.default_rng(0)
    positions = rng.random((count, 3)) * 5 + (665_000, 5_648_000, 240)
    measured = count * 9 // 10
    positions[:measured] = positions[:measured].round(3)
    return PointCloud(positions, {"color": rng.integers(0, 256, (count, 3), dtype=np.uint8)})


def main(count: int = 5_000_000) -> None:
    cloud = make_cloud(count)
    print(f"| {count:,} points | Write (s) | Read (s) | Size (MB) |\n| --- | --- | --- | --- |")
    for suffix in SUFFIXES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"cloud{suffix}")
            start = time.process_time()
            write(cloud, path)
            written = time.process_time()
            assert len(read(path)) == count
            reading = time.process_time() - written
            print(f"| `{suffix}` | {written - start:.1f} | {reading:.1f} | {path.stat().st_size / 1e6:.0f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
