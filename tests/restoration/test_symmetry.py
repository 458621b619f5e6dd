"""Planes of symmetry are found, and the shipped model trusts the right mirror images."""

import numpy as np
import pytest
import torch
from manifold3d import Manifold
from scipy.spatial.transform import Rotation
from solids import mesh_of

from pointmend.geometry.mesh_distance import distances_to_surface
from pointmend.geometry.surface import sample_surface
from pointmend.learn.networks.mirrors import Outline, find_mirrors, mirrored
from pointmend.model.conventions import padded
from pointmend.ops.arrays import farthest_points, nearest_neighbors


def creature(rng, symmetric=True):
    """A body with random lumps on both sides of x = 0, which no prior could guess."""

    def side():
        places = Rotation.random(5, rng=rng).apply([0.55, 0, 0])
        places[:, 0] = np.abs(places[:, 0]) + 0.15
        lumps = [Manifold.sphere(rng.uniform(0.15, 0.25), 24).translate(place) for place in places]
        return sum(lumps, Manifold()).as_original()  # evaluated now: manifold3d can crash on the whole lazy union

    right = side()
    body = Manifold.sphere(1, 48).scale([0.6, 0.5, 0.7])
    return mesh_of(body + right + (right if symmetric else side()).mirror([1, 0, 0]))


def even(mesh, count, rng):
    points = sample_surface(mesh, 6000, rng).positions
    return points[farthest_points(points.astype(np.float32), count)]


def batch(array):
    return torch.tensor(array).float()[None]


def test_a_mirror_image_is_as_far_behind_the_plane_as_its_point_is_before_it():
    images = mirrored(batch([[[1, 2, 3], [0, 0, 0]]]), batch([[0, 1, 0, -0.5], [-1, 0, 0, 2]]))
    assert images[0].tolist() == [[[1, -1, 3], [0, 1, 0]], [[3, 2, 3], [4, 0, 0]]]


@pytest.mark.parametrize("seed", range(4))
def test_the_plane_is_found_in_any_pose_from_a_rough_prior(seed):
    rng = np.random.default_rng(seed)
    mesh, turn, shift = creature(rng), Rotation.random(rng=rng), rng.uniform(-0.05, 0.05, 3)
    scan, prior = even(mesh, 2048, rng), even(mesh, 1080, rng) + rng.normal(0, 0.02, (1080, 3))
    scan = padded(turn.apply(scan[scan[:, 0] + scan[:, 1] < 0.4]) + shift)
    outline = Outline.of(batch(scan), batch(turn.apply(prior) + shift), torch.full((1, 1080), 0.03))
    planes, normal = find_mirrors(outline, torch.zeros(1, 3))[0].numpy(), turn.apply([1, 0, 0])
    true = np.append(normal, -normal @ shift)
    assert np.abs(planes * np.sign(planes[:, :3] @ normal)[:, None] - true).max(axis=1).min() < 0.02


def test_a_tiny_flat_scan_gives_finite_planes():
    scan = np.column_stack([np.random.default_rng(0).uniform(-0.7, 0.7, (20, 2)), np.zeros(20)])
    outline = Outline.of(batch(padded(scan)), batch(np.resize(scan, (1080, 3))), torch.full((1, 1080), 0.03))
    assert find_mirrors(outline, batch([0, 0, 1])).isfinite().all()


def missed(restorer, symmetric):
    """The mean distances from the cut-off truth to the result, and from the result to the whole truth."""
    found = []
    for rng in map(np.random.default_rng, range(20)):  # single shapes' figures scatter by a third
        mesh = creature(rng, symmetric)
        points = sample_surface(mesh, 6000, rng).positions
        lost = np.linalg.norm(points - [1, 0.2, 0.1], axis=1) < 0.75
        solid = restorer(points[~lost], mesh=True)
        added = solid.positions[nearest_neighbors(solid.positions, points[~lost], 1)[1][:, 0] > 0.06]
        pairs = (points[lost], solid), (added, mesh)
        found.append([distances_to_surface(places, to.positions, to.faces).mean() for places, to in pairs])
    return np.mean(found, axis=0)


def test_a_missing_side_is_taken_from_the_other_one_only_if_the_object_mirrors_itself(restorer):
    (missed_with, _), (missed_without, added_without) = missed(restorer, True), missed(restorer, False)
    assert missed_with < 0.7 * missed_without and added_without < 0.06
