"""From evidence to a surface, on analytic fields, so that no weights have a say."""

from dataclasses import replace

import numpy as np
import pytest
from manifold3d import Manifold
from solids import crossings, euler, mesh_of

from pointmend import PointCloud
from pointmend.geometry.frame import Frame
from pointmend.geometry.hints import Box, Hints, View
from pointmend.geometry.lattice import Lattice
from pointmend.geometry.mesh_distance import distances_to_surface
from pointmend.geometry.surface import face_normals, sample_surface, unit
from pointmend.meshing.measures import lengths, vertex_normals, volume
from pointmend.meshing.solid import diagnose
from pointmend.restoration.correct import Bleed, Support
from pointmend.restoration.evidence import Evidence
from pointmend.restoration.field import Field, calibrated
from pointmend.restoration.surface import surface_of

COARSE = Lattice(Frame(np.full(3, -1.2), 0.06), (41, 41, 41))
MANY = unit(np.random.default_rng(0).normal(size=(60_000, 3)))
DIRECTIONS = MANY[:8000]
UP = np.array([0, 0, 1.0])
CUBE = mesh_of(Manifold.cube((1.3, 1.3, 1.3), True))


def ball(places, radius=1.0, centre=0):
    return np.linalg.norm(places - centre, axis=1) - radius


def cube(places):
    return np.abs(places).max(axis=1) - 0.65


def nothing(places):
    return np.ones(len(places))


def samples(mesh, count):
    return sample_surface(mesh, count, np.random.default_rng(0)).positions


def field_of(distance, near=3.0):
    lattice = COARSE.finer()
    values = distance(lattice.places(np.ones(lattice.shape, bool))).reshape(lattice.shape).astype(np.float32)
    return Field(lattice, values, COARSE, np.full(COARSE.shape, near, np.float32), np.full(COARSE.shape, 0.04), 1.0)


def surface(distance, points, *, near=3.0, error=0.0, **hints):
    """`near` is the field's confidence as a logit. Beyond 8,000 points, the scan is dense."""
    support, field = Support.of(points[:8000]), field_of(distance, near)
    support, field = replace(support, error=error), replace(field, distances=calibrated(field, points, 0))
    dense = points if len(points) > 8000 else None
    result = surface_of(Evidence.of(support, field, Hints(**hints), False, Bleed.of(support).pieces, dense))
    assert diagnose(PointCloud(result.vertices, faces=result.faces)).closed
    assert not crossings(result.vertices, result.faces)
    return result


def volume_of(result):
    return volume(result.vertices, result.faces)


def test_the_field_is_fitted_to_the_points():
    errors = np.abs(ball(surface(lambda places: ball(places, 1.06), DIRECTIONS).vertices))
    assert np.quantile(errors, 0.99) < 0.005 and errors.max() < 0.012  # in the sample's widest gaps


def test_faces_stay_flat_and_edges_sharp_though_the_field_rounds_them():
    def rounded(places):
        return lengths(np.maximum(np.abs(places) - 0.55, 0)) - 0.1

    result = surface(rounded, points := samples(CUBE, 8000))
    assert np.quantile(np.abs(cube(result.vertices)), 0.99) < 0.002
    assert distances_to_surface(points, result.vertices, result.faces).max() < 0.02  # rounded edges are 0.04 off


def test_ripples_are_averaged_as_far_as_the_scan_is_in_error():
    points = (
        DIRECTIONS * (1 + 0.012 * np.sin(DIRECTIONS @ np.random.default_rng(1).normal(0, 25, (3, 4))).sum(1))[:, None]
    )

    def angle(result):
        facing = unit(face_normals(result.vertices, result.faces)) * unit(result.vertices[result.faces[:, 0]])
        return np.degrees(np.arccos(np.median(facing.sum(axis=1))))

    assert angle(surface(ball, points, error=0.02)) < 4 < 12 < angle(surface(ball, points))


def test_a_sheet_that_the_field_lacks_comes_back_thin_and_with_its_sampling_gaps_closed():
    result = surface(nothing, np.random.default_rng(0).uniform(-1, 1, (2500, 3)) * [1, 1, 0])
    assert np.ptp(result.vertices, axis=0) == pytest.approx([2.05, 2.05, 0], abs=0.08)
    assert volume_of(result) < 4 * 0.012
    assert euler(result.faces) >= 0  # the widest gap of a random sample can pass for a hole


def test_a_closed_layer_that_the_field_lacks_is_the_skin_of_a_solid():
    result = surface(lambda places: ball(places, 0.8), np.vstack([0.8 * DIRECTIONS[:7800], 0.12 * MANY[:200] + 0.9]))
    small = result.faces[result.vertices[result.faces[:, 0]].min(axis=1) > 0.7]
    assert euler(result.faces) == 4
    assert volume(result.vertices, small) == pytest.approx(
        4 / 3 * np.pi * 0.12**3, rel=0.3
    )  # it keeps a sheet's half thickness


@pytest.mark.parametrize("measured", [True, False])
def test_a_hollow_stays_only_if_its_wall_was_measured(measured):
    points = np.vstack([DIRECTIONS[:5000], 0.7 * DIRECTIONS[5000:] if measured else DIRECTIONS[5000:]])
    result = surface(lambda places: np.maximum(ball(places), -ball(places, 0.7)), points)
    assert volume_of(result) == pytest.approx(4 / 3 * np.pi * (1 - measured * 0.7**3), rel=0.01)


def test_a_valley_that_nearly_reaches_zero_becomes_a_sheet_only_where_surface_is_likely():
    def ball_with_fin(places):
        fin = np.linalg.norm(np.maximum(np.abs(places) - [1, 0.4, 0], 0), axis=1) + 0.028
        return np.minimum(ball(places, 0.4), fin)

    likely, unlikely = (surface(ball_with_fin, 0.4 * DIRECTIONS, near=near) for near in (3, -3))
    assert likely.vertices[:, 0].max() > 0.9
    assert unlikely.vertices[:, 0].max() < 0.5


def test_a_small_piece_that_nobody_measured_is_dropped():
    result = surface(lambda places: np.minimum(ball(places), ball(places, 0.1, 0.9)), DIRECTIONS)
    assert ball(result.vertices).max() < 0.02


def test_space_before_the_scan_is_carved():
    bowl = DIRECTIONS[DIRECTIONS[:, 2] < -0.1]
    assert volume_of(surface(ball, bowl, sensor=-9 * UP)) > 4
    assert volume_of(surface(ball, bowl, sensor=9 * UP)) < 1


def leg(places):
    return np.maximum(ball(places * [1, 1, 0], 0.2), np.abs(places[:, 2] - 0.5) - 0.5)


SHAFT = 0.2 * unit(DIRECTIONS[:4000] * [1, 1, 0]) + np.outer(np.linspace(0, 1, 4000), UP)
GROUND = np.append(UP, 0.78)  # in a layer of the lattice


def test_a_leg_that_is_cut_off_reaches_the_ground_and_ends_flat_in_it():
    result = surface(leg, SHAFT, ground=GROUND)
    base = result.vertices[result.vertices[:, 2] < -0.77]
    assert base[:, 2] == pytest.approx(-0.78, abs=1e-9)
    assert np.ptp(base, axis=0)[:2] == pytest.approx(0.4, abs=0.03)
    assert volume_of(result) == pytest.approx(np.pi * 0.2**2 * 1.78, rel=0.05)


def test_it_does_not_where_its_underside_was_measured_or_the_space_under_it_is_empty():
    sole = 0.2 * np.sqrt(np.linspace(0, 1, 500))[:, None] * unit(MANY[:500] * [1, 1, 0])
    assert surface(leg, np.vstack([SHAFT, sole]), ground=GROUND).vertices[:, 2].min() > -0.02
    wall = np.random.default_rng(0).uniform(-2, 2, (9000, 3)) * [0, 1, 1] - [2, 0, 0]
    seen = surface(leg, SHAFT[SHAFT[:, 0] > 0], ground=GROUND, sensor=np.array([9.0, 0, 0]), surroundings=wall)
    assert seen.vertices[:, 2].min() > -0.05


def test_nothing_drips_between_the_sparse_points_of_a_measured_underside():
    raised = samples(CUBE, 1500) + 0.2 * UP
    result = surface(lambda places: cube(places - 0.2 * UP), raised, ground=GROUND)
    assert result.vertices[:, 2].min() == pytest.approx(-0.45, abs=0.02)
    assert volume_of(result) == pytest.approx(1.3**3, rel=0.02)


def test_a_body_on_short_feet_keeps_the_gap_beneath_it():
    def footed(places):
        foot = np.maximum(ball(places * [1, 1, 0], 0.2), np.abs(places[:, 2]) - 0.76)
        return np.minimum(cube(places + 0.06 * UP), np.maximum(foot, places[:, 2]))

    points = samples(CUBE, 8000) - 0.06 * UP
    base = surface(footed, points[points[:, 2] > -0.5], ground=GROUND).vertices
    assert 0.15 < lengths(base[base[:, 2] < -0.779] * [1, 1, 0]).max() < 0.3


def test_a_body_on_a_measured_strut_that_the_field_lacks_keeps_the_gap_too():
    points = samples(CUBE, 7000) + 0.2 * UP
    strut = SHAFT[::20] * [0.2, 0, 0.33] - 0.78 * UP
    result = surface(
        lambda places: cube(places - 0.2 * UP), np.vstack([strut, points[points[:, 2] > -0.4]]), ground=GROUND
    )
    assert result.vertices[:, 2].min() < -0.75
    assert volume_of(result) == pytest.approx(1.3**3, rel=0.03)


def test_an_egg_that_would_tip_over_gets_a_base_under_its_centre_only_in_a_scene():
    def egg(places):
        return 0.3 * ball((places - np.outer(places[:, 2], [0.25, 0, 0])) / [0.3, 0.3, 0.78])

    top = (DIRECTIONS * [0.3, 0.3, 0.78])[DIRECTIONS[:, 2] > -0.3]
    top = top + np.outer(top[:, 2], [0.25, 0, 0])
    alone = surface(egg, top, ground=GROUND).vertices
    assert alone[alone[:, 2] < -0.779, 0].max() < 0
    result = surface(egg, top, ground=GROUND, in_scene=True)
    base = result.vertices[result.vertices[:, 2] < -0.779]
    assert base[:, 0].max() > 0.02 and np.ptp(base[:, 1]) > 0.4
    assert volume_of(result) == pytest.approx(4 / 3 * np.pi * 0.3**2 * 0.78, rel=0.1)


@pytest.mark.parametrize(("seen_inside", "holes"), [(False, 0), (True, 1)])
def test_a_standing_tube_is_a_cup_unless_the_ground_was_seen_inside_it(seen_inside, holes):
    def tube(places):
        return np.maximum(np.abs(lengths(places * [1, 1, 0]) - 0.5) - 0.08, np.abs(places[:, 2] + 0.4) - 0.6)

    wall = 0.58 * unit(DIRECTIONS * [1, 1, 0]) + np.outer(np.linspace(-0.7, 0.2, 8000), UP)
    table = np.random.default_rng(0).uniform(-1, 1, (3000, 3)) * [1, 1, 0] - 0.78 * UP
    table = table[(table[:, 0] > 0.6) | (seen_inside & (lengths(table * [1, 1, 0]) < 0.3))]
    result = surface(tube, wall[wall[:, 0] > 0], ground=GROUND, sensor=np.array([9.0, 0, 0]), surroundings=table)
    assert euler(result.faces) == 2 - 2 * holes


def test_every_view_adds_its_empty_space():
    def seen(axis):
        sensor, own = 9 * np.eye(3)[axis], 0.6 * DIRECTIONS[DIRECTIONS[:, axis] > 0.07]
        grid = np.stack(np.meshgrid(*[np.linspace(-1.6, 1.6, 120)] * 2, [-2]), axis=-1).reshape(-1, 3)
        return View(sensor, own, np.roll(grid[lengths(grid * [1, 1, 0]) > 0.75], axis + 1, axis=1))

    def horned(places):
        return np.minimum(ball(places, 0.6), np.min([ball(places, 0.3, -0.75 * own) for own in np.eye(3)[:2]], axis=0))

    points = 0.6 * DIRECTIONS[DIRECTIONS[:, :2].max(axis=1) > 0.07]
    one, both = (
        surface(horned, points, views=views).vertices.min(axis=0) for views in ((seen(0),), (seen(0), seen(1)))
    )
    assert one[0] < -1 and one[1] > -0.8 and both[:2].min() > -0.8


def test_a_surface_that_two_views_put_a_little_apart_gets_no_second_skin():
    def face(height, count):
        return np.random.default_rng(count).uniform(-0.6, 0.6, (count, 3)) * [1, 1, 0] + height * UP

    views = View(9 * UP, face(0.65, 6000)), View(np.array([1.0, 0, 9]), face(0.75, 2000))
    result = surface(cube, np.vstack([view.own for view in views]), error=0.012, views=views)
    assert result.vertices[np.abs(result.vertices[:, :2]).max(axis=1) < 0.4, 2].max() < 0.72


def test_the_solid_reaches_its_box_and_ends_there():
    cap = DIRECTIONS[DIRECTIONS[:, 2] > 0.8]
    result = surface(ball, cap, box=Box(-0.05 * UP, np.diag([0.9, 1, 1.05])))
    assert result.vertices.min(axis=0) == pytest.approx([-0.9, -1, -1.1], abs=0.003)


def test_a_small_closed_part_that_the_field_lacks_is_a_solid_without_tunnels():
    bead = 0.12 * DIRECTIONS[:150] + [0.95, 0.95, 0]
    result = surface(ball, np.vstack([DIRECTIONS[150:], bead]))
    own = result.faces[lengths(result.vertices - [0.95, 0.95, 0])[result.faces[:, 0]] < 0.2]
    assert euler(result.faces) == 4 and volume(result.vertices, own) == pytest.approx(4 / 3 * np.pi * 0.12**3, rel=0.15)


def rippled(points):
    return 1 + 0.01 * np.sin(40 * unit(points)[:, 0])


def test_a_dense_scan_resolves_ripples_that_the_field_lacks_and_the_field_fills_its_holes():
    result = surface(ball, (MANY * rippled(MANY)[:, None])[MANY[:, 2] < 0.6])
    heights = unit(result.vertices)[:, 2]
    assert np.abs(lengths(result.vertices) - rippled(result.vertices))[heights < 0.55].mean() < 0.001
    assert result.invented[heights > 0.7].all() and not result.invented[heights < 0.55].any()
    assert np.abs(ball(result.vertices[heights > 0.9])).max() < 0.008
    assert euler(result.faces) == 2


def test_noise_and_strays_in_a_dense_scan_leave_a_smooth_surface():
    rng = np.random.default_rng(1)
    points = MANY + rng.normal(0, 0.002, MANY.shape)
    points[-200:] = rng.uniform(-1.15, 1.15, (200, 3))
    result = surface(ball, points, error=0.002)
    assert np.abs(ball(result.vertices)).mean() < 0.001 and euler(result.faces) == 2
    assert np.quantile((vertex_normals(result.vertices, result.faces) * unit(result.vertices)).sum(1), 0.01) > 0.98


@pytest.mark.parametrize("size", [(0.5, 0.8, 0.002), (0.5, 0.02, 0.02)], ids=["sheet", "strut"])
def test_thin_parts_of_a_dense_scan_survive(size):
    points = samples(
        mesh_of(Manifold.cube((1.3, 1.3, 1.3), True) + Manifold.cube(size).translate((0.6, -0.4, 0))), 60_000
    )
    result = surface(cube, points)
    assert distances_to_surface(points[points[:, 0] > 0.7], result.vertices, result.faces).max() < 0.02


def test_a_small_piece_stays_if_it_encloses_a_volume_or_the_object_passes_through_it():
    flake = MANY[:60] * [0.05, 0.05, 0]
    parts = {
        "body": 0.4 * DIRECTIONS,
        "bead": 0.03 * MANY[:40] + 0.8,
        "foot": flake - 0.9 * UP,
        "bleed": flake + 0.9 * UP,
    }
    support = Support.of(np.vstack([*parts.values()]))
    field = field_of(lambda places: np.minimum(ball(places, 0.4), ball(places, 0.2, -0.7 * UP)))
    assert np.flatnonzero(Bleed.of(support).dropped_from(support, field).foreign).tolist() == list(range(8100, 8160))


def test_straightening_projects_points_onto_the_field():
    wavy = DIRECTIONS * (1 + 0.05 * np.sin(5 * DIRECTIONS[:, :1]))
    assert np.abs(ball(Support.of(wavy).projected(field_of(ball)).corrected)).max() < 0.002
