"""Finding where a depth camera stood, from its points alone.

Whatever their depths and the errors in those, the points lie on the rays of the camera's pixels. So seen from there,
they lie on a grid, and no two share a pixel. A pinhole camera is fitted to the steps between neighbours.

A camera here is (3, 3), and sees `x` at the pixel `camera[:2] @ x / (1 + camera[2] @ x)`, up to an offset. With a last
row of zeros it is infinitely far away, so the fit can start without knowing on which side it is.
"""

import numpy as np

from pointmend.geometry.raycast import look_along
from pointmend.geometry.visibility import spread_directions
from pointmend.ops.arrays import even_rows, nearest_neighbors

NEIGHBORS = 8
DIRECTIONS = 200  # over a hemisphere
STARTS = 3  # of those, from which a camera is fitted
RANDOM_SPREAD = 0.5  # of the logs of the gaps in an image. Random points have 0.64, and a whole grid has none
LEAST_ON_GRID = 0.99  # of the points. A quarter would be by chance
MOST_SHARING = 0.0005  # of the points, with another in their pixel
MOST_DOUBT = 0.05  # the standard error of the camera's place, over its distance
WIDEST = np.radians(45)  # between the camera's axis and the object

# In pixels.
ON_GRID = 0.25
LEAST_ERROR = 0.01  # without which exact points on a plane, which any camera fits, would leave no doubt
ROW = 2.0**20  # longer than any image's


def find_viewpoint(points: np.ndarray, probes: np.ndarray) -> np.ndarray | None:
    """The (3,) place of the one camera that took the (N, 3) points, if they tell it. `probes` are (P, 3) of them."""
    centre = np.median(probes, axis=0)
    probes = probes[np.argsort(np.linalg.norm(probes - centre, axis=1), kind="stable")]
    rows, gaps = nearest_neighbors(probes, points, NEIGHBORS + 2)
    # Neighbours that tie with the next one are left out, since the order of the rows would choose among them.
    kept = (gaps[:, 1:-1] > 0) & (gaps[:, 1:-1] < gaps[:, -1:])
    if kept.any(axis=1).mean() < 0.5:
        return None
    ends = np.stack(np.broadcast_arrays(probes[:, None], points[rows[:, 1:-1]])) - centre
    # About the middle, the rays are nearly parallel even if the camera is close.
    steps = np.where(kept[..., None], ends[1] - ends[0], np.nan)[kept.any(axis=1)][: len(probes) // 2]
    strides = probes[nearest_neighbors(probes, probes, 2)[0].T] - centre
    ends, best, most = ends[:, kept], None, 0
    for direction in _likely_directions(steps):
        camera = _far_camera(steps, direction)
        # A rough camera rounds only short steps rightly. The longer ones then keep it on the grid across the image.
        for pairs, preference in [(ends, 2)] * 4 + [(ends, 1)] * 2 + [(strides, 1), (strides, 0)]:
            camera, covariance = _refined(camera, pairs, preference)
        # Depths that come in steps also fit cameras off to the side, from which the steps overlap or part.
        if (place := _place(camera, covariance)) is not None and (joins := _joins(camera, points - centre)) > most:
            best, most = centre + place, joins
    return best


def _likely_directions(steps: np.ndarray) -> list[np.ndarray]:
    """Along which the probes' nearest neighbours are the most evenly far. `steps` are (P, K, 3), or NaN."""
    directions = spread_directions(2 * DIRECTIONS)[:DIRECTIONS]
    squares = np.square(steps).sum(axis=2, keepdims=True)
    across = np.fmin.reduce(squares - np.square(steps @ directions.T), axis=1)
    logs = np.log(np.maximum(across, 1e-3 * np.fmin.reduce(squares, axis=1))) / 2
    if (spreads := logs.std(axis=0)).min() > RANDOM_SPREAD:
        return []
    # A flat patch looks even from everywhere, but widest from the front.
    costs, found = spreads - 0.2 * logs.mean(axis=0), []
    for _ in range(STARTS):
        found.append(directions[costs.argmin()])
        costs[np.abs(directions @ found[-1]) > 0.95] = np.inf
    return found


def _far_camera(steps: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The camera along the direction whose pixels are the shortest of the (P, K, 3) steps."""
    image = np.array([1, 1j]) @ look_along(direction)[:2]
    flat = steps @ image
    flat = flat[np.arange(len(flat)), np.nanargmin(np.abs(flat), axis=1)]
    flat = flat[np.abs(flat) <= 1.25 * np.quantile(np.abs(flat), 0.15)]
    image /= np.median(np.abs(flat)) * np.exp(0.25j * np.angle(np.sum(flat**4)))  # a quarter turn changes nothing
    return np.array([image.real, image.imag, np.zeros(3)])


def _refined(camera: np.ndarray, ends: np.ndarray, preference: int) -> tuple[np.ndarray, np.ndarray]:
    """A Gauss-Newton step towards whole pixels between the (2, S, 3) ends: the camera, and its (9, 9) covariance.

    Short steps near the middle count for more, by the power `preference`.
    """
    lengths, reach = np.linalg.norm([ends[1] - ends[0], ends[0]], axis=2)
    ease = lengths.mean() / ((lengths + 1e-3 * lengths.mean()) * (1 + (reach / reach.mean()) ** 2))
    scaled = ends / (1 + ends @ camera[2])[..., None]
    pixels = scaled @ camera[:2].T
    misses = (pixels[1] - pixels[0] + 0.5) % 1 - 0.5
    slopes = np.zeros((len(misses), 2, 3, 3))
    slopes[:, 0, 0] = slopes[:, 1, 1] = scaled[1] - scaled[0]
    slopes[:, :, 2] = np.subtract(*(pixels[..., None] * scaled[:, :, None]))
    weights = np.repeat(ease**preference / (0.01 + np.square(misses).sum(axis=1)), 2)
    slopes, misses = slopes.reshape(-1, 9) * weights[:, None], misses.ravel() * weights
    normal = slopes.T @ slopes
    inverse = np.linalg.inv(normal + 1e-12 * np.trace(normal) * np.eye(9))
    variance = np.mean(misses**2 + (LEAST_ERROR * weights) ** 2)
    return camera - (inverse @ (misses @ slopes)).reshape(3, 3), variance * inverse


def _place(camera: np.ndarray, covariance: np.ndarray) -> np.ndarray | None:
    """(3,): where the camera stands, if that is sure and the origin is in its field of view."""
    inverse = np.linalg.pinv(camera)
    place = -inverse[:, 2]
    slopes, distance = np.kron(inverse, place), np.linalg.norm(place)
    # An even grid, such as a height map, fits a camera that has no place.
    sure = camera[2] @ place < -0.5 and np.trace(slopes @ covariance @ slopes.T) < (MOST_DOUBT * distance) ** 2
    return place if sure and distance * np.linalg.norm(camera[2]) * np.cos(WIDEST) < 1 else None


def _joins(camera: np.ndarray, points: np.ndarray) -> int:
    """How many pairs of the (N, 3) points lie in adjacent pixels; none unless each point has a pixel of its own."""
    image = camera[:2] @ points.T / (1 + points @ camera[2])
    phases = np.exp(2j * np.pi * image[:, even_rows(points, 1000)])
    image -= np.angle(phases.sum(axis=1, keepdims=True)) / (2 * np.pi)
    on_grid = np.abs(image - np.rint(image)).max(axis=0) < ON_GRID
    if on_grid.mean() < LEAST_ON_GRID:
        return 0
    pixels = np.unique(np.array([ROW, 1]) @ np.rint(image[:, on_grid]))
    if len(pixels) < (1 - MOST_SHARING) * on_grid.sum():
        return 0
    return sum(int(np.isin(pixels + step, pixels, assume_unique=True).sum()) for step in (1, ROW))
