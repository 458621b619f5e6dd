"""A depth-buffered splat renderer. The shaders in `renderer.js` follow the same model."""

import numpy as np
from PIL import Image

BACKGROUND = (250, 250, 251)
LIGHT = np.array([-0.35, 0.62, 0.70])
AMBIENT, DIFFUSE = 0.66, 0.42
SUPERSAMPLING = 2
MIN_RADIUS = 0.8  # pixels
FRAGMENTS_AT_ONCE = 2_000_000
# Eye-dome lighting: (reach as a share of the scene's radius, strength). The first draws edges, the others hollows.
EYE_DOME = ((0.004, 0.35), (0.025, 0.35), (0.07, 0.35))
DEPTH_SLACK = 0.012  # steps smaller than this, such as between neighbouring splats, cast little shade


def draw(
    positions: np.ndarray,
    normals: np.ndarray,
    radii: np.ndarray,
    colors: np.ndarray,
    scale: float,
    size: tuple[int, int],
) -> Image.Image:
    """Draw points given in view axes (right, up, towards the viewer), at `scale` pixels per unit about the middle."""
    width, height = (side * SUPERSAMPLING for side in size)
    scale *= SUPERSAMPLING
    pixels = positions * [scale, -scale, -scale] + [width / 2, height / 2, 0]
    depth, owner = _depth_buffer(pixels, np.maximum(radii * scale, MIN_RADIUS * SUPERSAMPLING), width, height)

    facing = np.where(normals[:, 2:] < 0, -normals, normals)
    lit = colors * (AMBIENT + DIFFUSE * np.maximum(facing @ LIGHT, 0))[:, None]
    covered = np.isfinite(depth)
    image = np.full((height, width, 3), BACKGROUND, np.uint8)
    image[covered] = np.minimum(lit[owner[covered]] * _eye_dome(depth / np.float32(scale), scale)[:, None], 255)
    return Image.fromarray(image).reduce(SUPERSAMPLING)


def _depth_buffer(pixels: np.ndarray, radii: np.ndarray, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the depth of the nearest sphere (infinite where there is none) and that sphere's row."""
    depth = np.full(height * width, np.inf, np.float32)
    owner = np.zeros(height * width, np.int32)
    x, y, z, radii = np.column_stack([pixels, radii]).astype(np.float32).T
    reaches = np.where((x >= 0) & (x < width) & (y >= 0) & (y < height), np.ceil(radii), 0).astype(int)
    for reach in np.unique(reaches[reaches > 0]):
        rows = np.flatnonzero(reaches == reach)
        down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).astype(np.float32)
        for part in np.array_split(rows, 1 + len(rows) * len(down) // FRAGMENTS_AT_ONCE):
            column, line = np.floor(x[part, None]) + across, np.floor(y[part, None]) + down
            bulge = radii[part, None] ** 2 - (column + 0.5 - x[part, None]) ** 2 - (line + 0.5 - y[part, None]) ** 2
            hit = (bulge > 0) & (column >= 0) & (column < width) & (line >= 0) & (line < height)
            points = np.repeat(part, hit.sum(axis=1))
            places = line[hit].astype(int) * width + column[hit].astype(int)
            depths = z[points] - np.sqrt(bulge[hit])
            np.minimum.at(depth, places, depths)
            nearest = depths == depth[places]
            owner[places[nearest]] = points[nearest]
    return depth.reshape(height, width), owner.reshape(height, width)


def _eye_dome(depth: np.ndarray, scale: float) -> np.ndarray:
    """Brightness of each covered pixel: the more its surroundings stand in front of it, the darker."""
    margin = round(EYE_DOME[-1][0] * scale) + 1
    padded = np.pad(depth, margin, constant_values=np.inf)
    places = np.flatnonzero(np.isfinite(padded))
    flat = padded.ravel()
    own = flat[places]
    shade = np.zeros(len(places), np.float32)
    for ring, (reach, strength) in enumerate(EYE_DOME):
        for angle in (np.arange(4) + ring / 3) * np.pi / 4:
            down, across = (round(max(reach * scale, 1) * wave(angle)) for wave in (np.sin, np.cos))
            offset = down * padded.shape[1] + across
            # Opposite neighbours cancel on a plane, so a slope is not taken for a hollow.
            rise = [np.maximum(own - flat[places + side * offset], -3 * reach) for side in (1, -1)]
            step = np.maximum(rise[0] + rise[1], 0)
            shade += strength / 4 * step / (step + 2 * reach + DEPTH_SLACK)
    return np.exp(-shade)
