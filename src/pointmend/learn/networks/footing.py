"""The space between an object's lowest known points and its ground, where legs, wheels and walls must go on.

A prior seldom has points there, and the surface stage's grid is too coarse to tell which points are the lowest.
Clouds are (B, N, 3) and padded with far points. A ground is (B, 4), and all zeros if it is unknown.
"""

import torch
from torch import Tensor

from pointmend.learn.networks.mirrors import dot
from pointmend.model.conventions import PADDING
from pointmend.ops import gather

FOOTING = 3  # see `footing`
STRAYS = 3  # so many of the lowest points do not count

# In the object's radius.
SUNK = 0.02  # nor does a point that lies deeper in the ground
SOFTNESS = 0.015
LEVEL = 0.05  # a point that is this much higher than the lowest counts half as a foot
WIDTHS = (0.03, 0.1)  # around the vertical through a foot


def underfoot(cloud: Tensor, ground: Tensor, count: int) -> Tensor:
    """(B, count, 3) places, each somewhere on the way from one of the lowest points to the ground."""
    heights, rows = _heights(cloud, ground).topk(count, dim=1, largest=False)
    ways = torch.arange(count, device=cloud.device) * 0.618 % 1
    return gather(cloud, rows) - (ways * heights)[..., None] * ground[:, None, :3]


def footing(places: Tensor, cloud: Tensor, nearest: Tensor, ground: Tensor, radius: Tensor) -> Tensor:
    """(B, Q, FOOTING) in 0 to 1: whether the places lie lower than the cloud, and straight beneath one of its feet.

    `nearest` is the (B, Q) rows of the (B, Q, 3) places' nearest points, and `radius` is (B, 1).
    """
    heights = _heights(cloud, ground) / radius
    lowest = torch.where(heights > -SUNK, heights, PADDING).topk(STRAYS + 1, dim=1, largest=False).values[:, -1:]
    own, theirs, steps = _heights(places, ground) / radius, heights.gather(1, nearest), gather(cloud, nearest) - places
    aside = (dot(steps, steps) / radius**2 - (theirs - own) ** 2).clamp_min(0)
    beneath = ((lowest - own) / SOFTNESS + 1).sigmoid() * dot(ground[:, :3], ground[:, :3])[:, None]
    foot = beneath / (1 + ((theirs - lowest) / LEVEL) ** 2)
    return torch.stack([beneath, *(foot / (1 + aside / width**2) for width in WIDTHS)], dim=1).mT


def _heights(cloud: Tensor, ground: Tensor) -> Tensor:
    """(B, N), with the padding far above."""
    return torch.where(cloud[..., 0] < PADDING, dot(cloud, ground[:, None, :3]) + ground[:, 3:], PADDING)
