"""Each step from a field to a surface, on analytic fields, so that no weights have a say."""

from types import SimpleNamespace

import numpy as np
import pytest

from pointmend import PointCloud
from pointmend.geometry.frame import Frame
from pointmend.geometry.hints import Hints
from pointmend.geometry.lattice import Lattice
from pointmend.geometry.surface import unit
from pointmend.meshing.fit import Discs
from pointmend.meshing.measures import volume
from pointmend.meshing.solid import diagnose
from pointmend.restoration.correct import assessed, denoise
from pointmend.restoration.field import Field
from pointmend.restoration.predict import Guess, Pass, spread_evenly
from pointmend.restoration.surface import surface_of
from pointmend.weights.card import Tuning

COARSE = Lattice(Frame(np.full(3, -1.2), 0.06), (41, 41, 41))
DIRECTIONS = unit(np.random.default_rng(0).normal(size=(12000, 3)))
UP = np.array([0, 0, 1.0])


def ball(places, radius=1.0, centre=0):
    return np.linalg.norm(places - centre, axis=1) - radius


def field_of(distance, near=3.0):
    lattice = COARSE.finer()
    values = distance(lattice.places(np.ones(lattice.shape, bool))).reshape(lattice.shape).astype(np.float32)
    return Field(lattice, values, COARSE, np.full(COARSE.shape, near, np.float32), np.zeros(COARSE.shape), 1.0)


def surface(distance, points, normals, *, near=3.0, unseen=None, **hints):
    """`near` is the field's confidence as a logit, and `unseen` the prior's chance that surface is missing."""
    run = Pass(Frame(np.zeros(3), 1), spread_evenly(points, 1024, UP), DIRECTIONS[:500], np.zeros(500), {})
    guess = Guess([run], unseen=None if unseen is None else np.full(500, unseen))
    field, discs = field_of(distance, near), Discs.of(points, normals)
    result = surface_of(SimpleNamespace(field=field, discs=discs, hints=Hints(**hints), guess=guess, tuning=Tuning()))
    assert diagnose(PointCloud(result.vertices, faces=result.faces)).closed
    return result


def volume_of(result):
    return volume(result.vertices, result.faces)


def test_the_field_is_fitted_to_the_points():
    result = surface(lambda places: ball(places, 1.06), DIRECTIONS, DIRECTIONS)
    assert np.abs(ball(result.vertices)).max() < 0.01


def test_a_sheet_that_the_field_lacks_comes_back_thin_and_with_its_sampling_gaps_closed():
    square = np.random.default_rng(0).uniform(-1, 1, (2500, 3)) * [1, 1, 0]
    result = surface(lambda places: np.ones(len(places)), square, np.tile(UP, (2500, 1)))
    assert np.ptp(result.vertices, axis=0) == pytest.approx([2.05, 2.05, 0], abs=0.08)
    handles = 1 - (len(result.vertices) - len(result.faces) // 2) // 2  # by the Euler characteristic
    assert handles <= 1  # the widest gap of a random sample can pass for a hole


def test_a_valley_that_nearly_reaches_zero_becomes_a_sheet_only_where_surface_is_likely():
    def ball_with_fin(places):
        fin = np.linalg.norm(np.maximum(np.abs(places) - [1, 0.4, 0], 0), axis=1) + 0.028
        return np.minimum(ball(places, 0.4), fin)

    likely, unlikely = (surface(ball_with_fin, 0.4 * DIRECTIONS, DIRECTIONS, near=near) for near in (3, -3))
    assert likely.vertices[:, 0].max() > 0.9
    assert unlikely.vertices[:, 0].max() < 0.5


def test_a_small_piece_that_nobody_measured_is_dropped():
    result = surface(lambda places: np.minimum(ball(places), ball(places, 0.1, 0.9)), DIRECTIONS, DIRECTIONS)
    assert ball(result.vertices).max() < 0.02


def test_webbing_between_two_measured_balls_is_carved_away():
    def capsule(places):
        return ball(places, 0.4, np.outer(places[:, 2].clip(-0.6, 0.6), UP))

    sides = np.where(np.arange(len(DIRECTIONS)) % 2, 0.6, -0.6)
    points = 0.4 * DIRECTIONS + np.outer(sides, UP)
    result = surface(capsule, points, DIRECTIONS, unseen=0.0)
    assert np.abs(result.vertices[:, 2]).min() > 0.15
    assert volume_of(result) == pytest.approx(2 * 4 / 3 * np.pi * 0.4**3, rel=0.05)


@pytest.mark.parametrize(("rim", "near", "closed"), [(0.95, -3, True), (0.6, 3, True), (0.6, -3, False)])
def test_a_hole_is_closed_unless_it_is_large_and_the_field_doubts_it(rim, near, closed):
    points = DIRECTIONS[DIRECTIONS[:, 2] < rim]
    assert (volume_of(surface(ball, points, points, near=near, unseen=0.1)) > 4) == closed


@pytest.mark.parametrize(("half", "near", "solid"), [(0.03, 1, True), (0.03, -1, False), (0.1, 1, False)])
def test_the_back_of_a_slab_stays_if_it_is_thin_and_the_field_believes_in_it(half, near, solid):
    def slab(places):
        return (np.abs(places) - [1, 1, half]).max(axis=1)

    front = np.random.default_rng(0).uniform(-1, 1, (6000, 3)) * [1, 1, 0] + half * UP
    result = surface(slab, front, np.tile(UP, (6000, 1)), near=near, unseen=0.05)
    assert volume_of(result) / (8 * half) == pytest.approx(1 if solid else 0.1, abs=0.1)


def test_a_bowl_stays_open_and_one_view_of_a_ball_does_not():
    bowl = DIRECTIONS[DIRECTIONS[:, 2] < -0.1]
    view = DIRECTIONS[-DIRECTIONS[:, 2] > np.random.default_rng(1).random(len(DIRECTIONS))]  # thins out at its outline
    assert volume_of(surface(ball, bowl, bowl)) < 0.3
    assert volume_of(surface(ball, view, view)) > 4


def test_space_before_the_scan_is_carved():
    bowl = DIRECTIONS[DIRECTIONS[:, 2] < -0.1]
    assert volume_of(surface(ball, bowl, bowl, sensor=-9 * UP)) > 4
    assert volume_of(surface(ball, bowl, bowl, sensor=9 * UP)) < 1


def test_a_leg_that_is_cut_off_is_extruded_to_the_ground():
    def leg(places):
        return np.maximum(ball(places * [1, 1, 0], 0.2), np.abs(places[:, 2] - 0.5) - 0.5)

    normals = unit(DIRECTIONS[:4000] * [1, 1, 0])
    points = 0.2 * normals + np.outer(np.linspace(0, 1, 4000), UP)
    result = surface(leg, points, normals, ground=np.append(UP, 0.8))
    assert result.vertices[:, 2].min() == pytest.approx(-0.8)
    assert volume_of(result) == pytest.approx(np.pi * 0.2**2 * 1.8, rel=0.1)


def test_invented_surface_is_stretched_to_a_ground_just_below_it():
    cap = DIRECTIONS[DIRECTIONS[:, 2] > 0.95]  # flat, so that it does not count as cut off
    result = surface(ball, cap, cap, ground=np.append(UP, 1.15))
    assert result.vertices[:, 2].min() == pytest.approx(-1.15)


def test_straightening_projects_points_onto_the_field():
    wavy = DIRECTIONS * (1 + 0.05 * np.sin(5 * DIRECTIONS[:, :1]))
    assert np.abs(ball(denoise(wavy, None, Tuning()).projected(field_of(ball)).corrected)).max() < 0.002


@pytest.mark.parametrize("straighten", [False, True])
def test_the_priors_shift_is_applied_only_when_straightening(straighten):
    guess = Guess([], shift=-0.1 * DIRECTIONS, foreign=np.zeros(len(DIRECTIONS)))
    support = assessed(denoise(1.1 * DIRECTIONS, None, Tuning()), guess, Tuning(), straighten)
    assert ball(support.corrected) == pytest.approx(0 if straighten else 0.1, abs=1e-9)
