import torch

from pointmend.learn.networks.footing import footing, underfoot
from pointmend.model.conventions import PADDING
from pointmend.ops import nearest_neighbors

GROUND = torch.tensor([[0.0, 1, 0, 0]])


def stool():
    """One leg, which was cut off at a height of 0.1, beside a stump that ends at 0.4; and some padding."""
    leg = torch.stack([torch.zeros(200), torch.linspace(0.1, 1, 200), torch.zeros(200)], dim=1)
    return torch.cat([leg, leg[66:] + torch.tensor([1.0, 0, 0]), torch.full((20, 3), PADDING)])[None]


def footing_at(places, cloud, ground=GROUND):
    places = torch.tensor([places])
    return footing(places, cloud, nearest_neighbors(places, cloud, 1)[..., 0], ground, torch.ones(1, 1))[0]


def test_only_places_straight_beneath_the_lowest_points_are_a_foots():
    beneath, beside, under_stump, above = footing_at([[0, 0.03, 0], [0.3, 0.03, 0], [1, 0.03, 0], [0, 0.5, 0]], stool())
    assert beneath.min() > 0.9
    assert beside[0] > 0.9 and beside[1:].max() < 0.15
    assert under_stump[1:].max() < 0.05
    assert above.max() < 0.01


def test_strays_and_points_in_the_ground_are_no_feet():
    strays = torch.tensor([[[2.0, 0.01, 0]] + [[2.0, -0.2, 0]] * 30])
    assert footing_at([[0, 0.05, 0]], torch.cat([stool(), strays], dim=1)).min() > 0.9


def test_without_a_ground_nothing_is_told():
    assert not footing_at([[0, 0.03, 0], [0, -1, 0]], stool(), 0 * GROUND).any()


def test_probes_fill_the_way_from_the_lowest_points_to_a_tilted_ground():
    turn = torch.linalg.qr(torch.tensor([[1.0, 2, 3], [-2, 1, 0], [1, 1, -4]]))[0]
    cloud = torch.where(stool() < PADDING, stool() @ turn, PADDING)
    places = (underfoot(cloud, torch.cat([turn[1], torch.zeros(1)])[None], 16) @ turn.T)[0]
    assert places[:, ::2].abs().max() < 1e-5
    assert torch.histc(places[:, 1], 3, 0, 0.1).min() >= 3
