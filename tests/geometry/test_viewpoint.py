"""A depth camera's place from its points alone. Finding none is harmless, and finding a wrong one is not."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pointmend.degrade.example import example_car
from pointmend.geometry.raycast import first_hits
from pointmend.geometry.surface import sample_surface
from pointmend.geometry.viewpoint import find_viewpoint
from pointmend.ops.arrays import farthest_points, nearest_neighbors

CAR = example_car()
UNIT = (CAR.positions - CAR.positions.mean(axis=0)) / np.ptp(CAR.positions) * 2
GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 70)] * 2), axis=-1).reshape(-1, 2)


def found(points, rng):
    return find_viewpoint(points, points[rng.permutation(len(points))[:256]])


def seen(rng, distance=6.0, aside=0.0, measured=lambda depths, pitch: depths):
    """The car in any pose before a camera at the origin, `aside` radians off its axis."""
    turned = Rotation.random(rng=rng).apply(UNIT) + distance * np.array([np.sin(aside), 0, np.cos(aside)])
    half = 1.3 / distance / np.cos(aside) ** 2
    rays = np.column_stack([half * GRID + [np.tan(aside), 0], np.ones(len(GRID))])
    depths, faces = first_hits(turned, CAR.faces, np.zeros(3), rays)
    return rays[faces >= 0] * measured(depths[faces >= 0], 2 * half * distance / 69)[:, None]


def error(points, rng):
    """Of the camera's place over its distance, with the points in other coordinates; or None."""
    turn, shift = Rotation.random(rng=rng), rng.normal(size=3)
    place = found(turn.apply(points) + shift, rng)
    return None if place is None else np.linalg.norm(place - shift) / np.linalg.norm(points, axis=1).mean()


@pytest.mark.parametrize(("distance", "aside"), [(2.5, 0), (6, 0), (6, 0.45), (20, 0.2)])
@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("kept", [1, 0.3])
def test_the_camera_is_found_through_depth_noise_and_lost_pixels(distance, aside, noise, kept):
    rng = np.random.default_rng(0)
    points = seen(rng, distance, aside, lambda depths, pitch: rng.normal(depths, noise * pitch / 2))
    assert error(points[rng.random(len(points)) < kept], rng) < 0.01


def test_depths_in_steps_give_the_camera_or_nothing():
    rng = np.random.default_rng(0)
    errors = [
        error(seen(rng, aside=0.2, measured=lambda d, pitch, s=size: np.round(d / (s * pitch)) * s * pitch), rng)
        for size in np.linspace(0.3, 4, 30)
    ]
    known = [value for value in errors if value is not None]
    assert len(known) >= 20
    assert max(known) < 0.02


def swept(rng, distance, aspect):
    """The car before a spinning LiDAR at the origin, whose rings lie `aspect` steps apart."""
    azimuths, elevations = (1.3 / distance * GRID * [1, aspect]).clip(-1.5, 1.5).T
    beams = np.column_stack([np.sin(azimuths), np.tan(elevations), np.cos(azimuths)])
    turned = Rotation.random(rng=rng).apply(UNIT) + np.array([0, 0, distance])
    ranges, faces = first_hits(turned, CAR.faces, np.zeros(3), beams)
    return beams[faces >= 0] * ranges[faces >= 0, None]


def test_a_lidars_sweep_gives_nearly_its_place_or_nothing():
    rng = np.random.default_rng(0)
    errors = [error(swept(rng, distance, aspect), rng) for distance in (2, 3, 6, 12, 30) for aspect in (1, 1.3, 3)]
    assert max(value for value in errors if value is not None) < 0.1


def others(rng):
    surface = sample_surface(CAR, 6000, rng).positions
    view = seen(rng)
    rays = np.column_stack([0.2 * GRID, np.ones(len(GRID))])
    return {
        "random": surface,
        "even": surface[farthest_points(surface, 1500)],
        "voxels": np.unique(np.rint(surface / np.ptp(surface) * 50), axis=0),
        "height map": np.column_stack([GRID, 0.3 * np.sin(3 * GRID).prod(axis=1)]),
        "flat grid": np.pad(GRID, ((0, 0), (0, 1))),
        "wall": rays / (rays @ [0.1, 0.05, 0.2])[:, None],
        "line": np.linspace(0, 1, 500)[:, None] * [1, 2, 3],
        "doubled": np.tile(surface[:300], (20, 1)),
        "two views": np.vstack([view, seen(rng)]),
        "smoothed": view[nearest_neighbors(view, view, 7)[0]].mean(axis=1),
        "far aside": seen(rng, aside=0.9),
        "jittered": view + rng.normal(0, 0.02, view.shape),
    }


@pytest.mark.parametrize("kind", others(np.random.default_rng(0)))
def test_no_camera_is_found_where_the_points_tell_none(kind):
    rng = np.random.default_rng(1)
    points = others(rng)[kind]
    assert found(points, rng) is None
    assert error(points, rng) is None
