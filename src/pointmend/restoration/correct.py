"""Correcting the support: noise and outliers by the patch network, other objects and distortion by PQDT's heads."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from pointmend.geometry.patches import PATCH_POINTS, cut_patches
from pointmend.geometry.strays import detached
from pointmend.models.refiner import Refiner
from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.field import Field
from pointmend.restoration.predict import Guess
from pointmend.weights.card import Tuning

CHUNK = 512  # patches that stay in the CPU's cache together
MOST_STRAYS, MOST_FOREIGN = 0.3, 0.6  # shares of the support
BELOW_GROUND = 0.04  # in working coordinates: a point deeper than this under the ground is not the object's


@dataclass(frozen=True)
class Support:
    """The support's points with what is known about each, in working coordinates."""

    measured: np.ndarray  # (S, 3)
    denoised: np.ndarray  # (S, 3)
    shift: np.ndarray  # (S, 3): undoes distortion, on top of denoising
    normals: np.ndarray  # (S, 3)
    radii: np.ndarray  # (S,): of each point's patch
    stray: np.ndarray  # (S,) bool: an outlier
    foreign: np.ndarray  # (S,) bool: on something else than the object
    noise: float  # the typical size of the noise, or 0 if the scan is clean

    @property
    def kept(self) -> np.ndarray:
        return ~(self.stray | self.foreign)

    @property
    def corrected(self) -> np.ndarray:
        return self.denoised + self.shift

    def shift_at(self, points: np.ndarray) -> np.ndarray:
        """(N, 3): the shift of the point nearest to each."""
        return self.shift[nearest_neighbors(points, self.denoised, 1)[0][:, 0]]

    def projected(self, field: Field) -> "Support":
        """The support moved onto the field's zero level, by Newton's method."""
        points, steps = self.corrected, field.lattice.cell * np.eye(3)
        for _ in range(3):
            slopes = np.stack(
                [field.distance_at(points + step) - field.distance_at(points - step) for step in steps], 1
            )
            slopes /= 2 * field.lattice.cell
            # Damped, since the slope vanishes in the valley of a sheet.
            points = points - slopes * (field.distance_at(points) / (np.square(slopes).sum(axis=1) + 0.2))[:, None]
        return replace(self, shift=points - self.denoised)


def denoise(points: np.ndarray, refiner: Refiner | None, tuning: Tuning) -> Support:
    """Denoise the points and mark outliers. Without a patch network, only estimate their normals."""
    patches = cut_patches(points)
    nothing = np.zeros(len(points), bool)
    support = Support(points, points, np.zeros_like(points), patches.axes[:, 2], patches.radii, nothing, nothing, 0.0)
    if refiner is None:
        return support

    device = next(refiner.parameters()).device
    shapes, sizes = (torch.from_numpy(array)[None].to(device) for array in (patches.points, patches.sizes))
    parts = zip(shapes.split(CHUNK, dim=1), sizes.split(CHUNK, dim=1), strict=True)
    refinement = refiner.decide(torch.cat([refiner.describe(*part) for part in parts], dim=1))
    move, normal, logit = (values[0].cpu().numpy().astype(np.float64) for values in refinement)

    stray = logit > max(tuning.stray, np.quantile(logit, 1 - MOST_STRAYS))
    support = replace(support, normals=np.einsum("pi,pij->pj", normal, patches.axes), stray=stray)
    off_surface = np.abs(np.einsum("pi,pi->p", move, normal))[~stray]
    if np.median(off_surface) < tuning.quiet:
        return support
    denoised = points + np.einsum("pi,pij->pj", move, patches.axes) * patches.radii[:, None]
    return replace(support, denoised=denoised, noise=1.48 * float(np.median(off_surface * patches.radii[~stray])))


def without_bleed(support: Support, ground: np.ndarray | None) -> Support:
    """Mark what a loose mask took from the background, before it can sway the networks' frame."""
    foreign = np.zeros_like(support.foreign)
    if ground is not None:
        foreign = support.denoised @ ground[:3] + ground[3] < -BELOW_GROUND
    rest = ~(support.stray | foreign)
    if rest.sum() > PATCH_POINTS:
        foreign[rest] = detached(support.denoised[rest])
    return replace(support, foreign=foreign)


def assessed(support: Support, guess: Guess, tuning: Tuning, straighten: bool) -> Support:
    """The support with the network's verdict on the points that it was given, which are the kept ones."""
    if guess.foreign is None or guess.shift is None:
        return support
    foreign, shift = support.foreign.copy(), np.zeros_like(support.shift)
    foreign[support.kept] = guess.foreign > max(tuning.foreign, np.quantile(guess.foreign, 1 - MOST_FOREIGN))
    if straighten:
        shift[support.kept] = guess.shift
    return replace(support, foreign=foreign, shift=shift)


def moved_onto(support: Support, prior: np.ndarray) -> Support:
    """The support moved along its normals onto a network's (M, 3) points: a guide asks for the surface to change."""
    nearest = prior[nearest_neighbors(support.denoised, prior, 4)[0]].mean(axis=1)
    heights = np.einsum("ni,ni->n", nearest - support.denoised, support.normals)
    return replace(support, shift=heights[:, None] * support.normals)
