"""Reading a grid of features, which a graph can do only by copying every corner first."""

import numpy as np

from pointmend.ops.cpu.jit import Singles3, kernel


@kernel(fastmath=True)
def trilinear(features: Singles3, places: Singles3, side: int) -> Singles3:
    """(B, Q, C): cubes of (B, side ** 3, C) features at (B, Q, 3) places, from 0 to side - 1."""
    found = np.zeros((len(places), places.shape[1], features.shape[2]), np.float32)
    for cube in range(len(places)):
        for row in range(places.shape[1]):
            x, y, z = places[cube, row, 0], places[cube, row, 1], places[cube, row, 2]
            i, j, k = min(max(int(x), 0), side - 2), min(max(int(y), 0), side - 2), min(max(int(z), 0), side - 2)
            for a in range(2):
                for b in range(2):
                    weight, node = abs(1 - a - (x - i)) * abs(1 - b - (y - j)), ((i + a) * side + j + b) * side + k
                    low, high = np.float32(weight * (1 - (z - k))), np.float32(weight * (z - k))
                    for c in range(features.shape[2]):
                        found[cube, row, c] += low * features[cube, node, c] + high * features[cube, node + 1, c]
    return found
