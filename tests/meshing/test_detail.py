import numpy as np
import pytest
from manifold3d import Manifold
from solids import ball, block, mesh_of, solid_volume

from pointmend import PointCloud
from pointmend.geometry.mesh_distance import distances_to_surface
from pointmend.geometry.surface import sample_surface, unit
from pointmend.meshing.detail import add_detail
from pointmend.meshing.measures import lengths, vertex_normals


def directions(count=40_000):
    return unit(np.random.default_rng(0).normal(size=(count, 3)))


def samples(mesh, count=40_000):
    return sample_surface(mesh, count, np.random.default_rng(0)).positions


def detailed(coarse, points, *rest):
    """The mesh, which has neither handles nor loose pieces, and its mask of invented vertices."""
    vertices, faces, invented = add_detail(coarse.positions, coarse.faces, points, *rest)
    mesh = PointCloud(vertices, faces=faces)
    assert solid_volume(mesh) > 0
    assert len(vertices) - len(faces) // 2 == 2
    return mesh, invented


def rippled(points):
    return 1 + 0.03 * np.sin(12 * unit(points)[:, 0])


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-3, 1e3)])
def test_ripples_that_the_coarse_mesh_lacks_are_resolved(scale, shift):
    points = directions() * rippled(directions())[:, None]
    mesh, invented = detailed(ball(3, scale, [shift] * 3), points * scale + shift)
    vertices = (mesh.positions - shift) / scale
    assert np.abs(lengths(vertices) - rippled(vertices)).mean() < 0.002
    assert not invented.any()


def test_the_coarse_surface_fills_what_was_not_measured():
    points = directions()
    mesh, invented = detailed(ball(3, 1.02), points[points[:, 2] < 0.6])
    heights = unit(mesh.positions)[:, 2]
    assert invented[heights > 0.7].all()
    assert not invented[heights < 0.55].any()
    assert np.abs(lengths(mesh.positions[heights > 0.9]) - 1.02).max() < 0.008


@pytest.mark.parametrize("normals", [None, directions(), directions()[::-1]], ids=["none", "right", "wrong"])
def test_noise_and_strays_leave_a_smooth_surface(normals):
    rng = np.random.default_rng(1)
    points = directions() + rng.normal(0, 0.01, (40_000, 3))
    points[:200] = rng.uniform(-1.2, 1.2, (200, 3))
    mesh, _ = detailed(ball(2), points, normals)
    assert np.abs(lengths(mesh.positions) - 1).mean() < 0.004
    assert np.quantile((vertex_normals(mesh.positions, mesh.faces) * unit(mesh.positions)).sum(axis=1), 0.01) > 0.98


@pytest.mark.parametrize("size", [(0.6, 0.8, 0.002), (0.6, 0.02, 0.02)], ids=["sheet", "strut"])
def test_thin_parts_survive(size):
    body, corner = Manifold.cube((1, 1, 1)), np.array([0.99, 0.1, 0.5])
    whole = mesh_of(body + Manifold.cube(size).translate(corner))
    coarse = mesh_of(body + Manifold.cube(np.add(size, (0, 0.03, 0.03))).translate(corner - (0, 0.015, 0.015)), 0.1)
    points = samples(whole, 60_000)
    mesh, _ = detailed(coarse, points)
    assert distances_to_surface(points[points[:, 0] > 1.05], mesh.positions, mesh.faces).max() < 0.02


def test_a_pocket_that_the_coarse_mesh_filled_is_opened():
    whole = mesh_of(Manifold.cube((1, 1, 1)) - Manifold.cube((0.3, 0.3, 1)).translate((0.3, 0.3, 0.4)))
    mesh, _ = detailed(block(edge=0.1), samples(whole))
    assert solid_volume(mesh) == pytest.approx(solid_volume(whole), rel=0.01)


def test_the_base_stays_flat():
    points = samples(block())
    mesh, _ = detailed(block(edge=0.1), points[points[:, 2] > 0.1], None, np.array([0, 0, 1.0, 0]))
    under = (np.abs(mesh.positions[:, :2] - 0.5).max(axis=1) < 0.45) & (mesh.positions[:, 2] < 0.5)
    assert np.abs(mesh.positions[under, 2]).max() < 1e-12
    assert mesh.positions[:, 2].min() > -1e-12


def test_a_sparse_scan_adds_nothing():
    assert add_detail(ball().positions, ball().faces, directions(1000)) is None
