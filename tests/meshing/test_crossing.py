import numpy as np
from solids import ball, block, crossings, together

from pointmend.meshing.crossing import moved_safely


def test_crossings_are_found():
    apart, into = (together(block(), block(corner=(x, 0.3, 0.4))) for x in (1.1, 0.5))
    assert crossings(apart.positions, apart.faces) == 0 < crossings(into.positions, into.faces)


def test_a_move_stops_short_of_another_surface_and_is_whole_elsewhere():
    both = together(ball(3), ball(3, centre=(2.2, 0, 0)))
    moves = np.where(both.positions[:, :1] < 1.1, 0.3 * both.positions, 0)
    assert crossings(both.positions + moves, both.faces)
    moved = moved_safely(both.positions, both.faces, moves)
    assert not crossings(moved, both.faces)
    free = both.positions[:, 0] < 0.5
    np.testing.assert_array_equal(moved[free], (both.positions + moves)[free])


def test_random_moves_never_leave_a_crossing():
    mesh = ball(3)
    for seed in range(5):
        moves = np.random.default_rng(seed).normal(0, 0.08, mesh.positions.shape)
        moved = moved_safely(mesh.positions, mesh.faces, moves)
        assert crossings(mesh.positions + moves, mesh.faces) and not crossings(moved, mesh.faces)
        assert (moved != mesh.positions).any(axis=1).mean() > 0.5
