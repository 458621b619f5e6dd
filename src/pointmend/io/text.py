"""Delimited text."""

from pathlib import Path

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.io.matrix import matrix_to_cloud


def read(path: Path) -> PointCloud:
    return matrix_to_cloud(np.loadtxt(path, ndmin=2))


def write(cloud: PointCloud, path: Path) -> None:
    np.savetxt(path, cloud.positions, fmt="%.17g")
