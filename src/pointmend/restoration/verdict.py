"""Reconciling the support with the network's guess at the whole object."""

import dataclasses

import numpy as np

from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.clean import Support
from pointmend.restoration.predict import Guess

DISTORTED = 0.6  # probabilities above which the network is believed
FOREIGN = 0.5
MOST_FOREIGN = 0.6  # of the support


def judged(support: Support, guess: Guess) -> Support:
    """The support with the network's verdict on distortion and on other objects."""
    if guess.foreign is None or guess.shift is None:
        return support
    foreign, shift = np.zeros_like(support.foreign), np.zeros_like(support.shift)
    foreign[~support.stray] = guess.foreign > max(FOREIGN, np.quantile(guess.foreign, 1 - MOST_FOREIGN))
    if guess.distorted > DISTORTED:
        shift[~support.stray] = guess.shift
    return dataclasses.replace(support, foreign=foreign, shift=shift)


def followed(support: Support, guess: Guess) -> Support:
    """The support moved onto the guess wherever the two part, since a guide asks for the surface to change."""
    nearest = guess.points[nearest_neighbors(support.denoised, guess.points, 4)[0]].mean(axis=1)
    heights = np.einsum("ni,ni->n", nearest - support.denoised, support.normals)
    return dataclasses.replace(support, shift=heights[:, None] * support.normals)


def unshifted(guess: Guess, support: Support) -> tuple[Guess, Support]:
    """The guess with the scan's distortion put back, so that new surface meets points that are not to move."""
    nearest, gaps = nearest_neighbors(guess.points, support.corrected, 8)
    points = guess.points - support.shift[nearest].mean(axis=1) * np.exp(-np.square(gaps[:, :1] / 0.2))
    return dataclasses.replace(guess, points=points), dataclasses.replace(support, shift=np.zeros_like(support.shift))
