"""Correcting the support: noise and outliers by the patch network, and other objects by PQDT's head."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pointmend.geometry.axes import principal_axes
from pointmend.geometry.patches import PATCH_POINTS, cut_patches
from pointmend.geometry.strays import FEWEST_ENCLOSING, LINK, SMALL, detached, enclosing, pieces
from pointmend.model.interface import Model, Refined
from pointmend.ops.arrays import even_rows, nearest_neighbors
from pointmend.restoration.field import Field
from pointmend.restoration.predict import Guess

SAMPLED, GAUGED, PLANE_POINTS = 800, 1500, 14  # numbers of points
WIDER = 3.0  # how many times the error in wide patches may exceed that in fine ones
LONELY = 1.6  # a point whose second neighbour is this much farther than usual may be an outlier
LONELIEST = 0.05  # and so may any for which that is this far, in working coordinates
MOST_STRAYS, MOST_FOREIGN = 0.3, 0.6  # shares of the support
CAMERA_LINK = 1.1  # see `pieces`
CAMERA_ERROR = 0.006  # in working coordinates: the least that a depth camera's scan has
PASSING = 0.015  # in working coordinates: the predicted object passes through points that are this near to it
BELOW_GROUND = 0.04  # in working coordinates: a point deeper than this under the ground is not the object's


@dataclass(frozen=True)
class Support:
    """The support's points with what is known about each, in working coordinates."""

    measured: np.ndarray  # (S, 3)
    denoised: np.ndarray  # (S, 3)
    shift: np.ndarray  # (S, 3): onto the surface that a network wants, on top of denoising
    normals: np.ndarray  # (S, 3)
    radii: np.ndarray  # (S,): of each point's patch
    gaps: np.ndarray  # (S,): to each point's second neighbour
    stray: np.ndarray  # (S,) bool: an outlier
    foreign: np.ndarray  # (S,) bool: on something else than the object
    noise: float = 0.0  # the typical size of the noise, or 0 if the scan is clean
    error: float = 0.0  # the same with the ripples and warps that moving single points cannot undo

    @classmethod
    def of(cls, points: np.ndarray) -> "Support":
        """The points as they were measured, with the normals of planes that are fitted to them."""
        nearest, gaps = nearest_neighbors(points, points, PLANE_POINTS)
        normals, radii = principal_axes(points, nearest)[1][:, 2], gaps[:, -1] * np.sqrt(PATCH_POINTS / PLANE_POINTS)
        nothing = np.zeros(len(points), bool)
        return cls(points, points, np.zeros_like(points), normals, radii.clip(min=1e-6), gaps[:, 2], nothing, nothing)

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


def denoise(points: np.ndarray, model: Model) -> Support:
    """Denoise the points and mark outliers. Without a patch network, only estimate their normals."""
    support, tuning = Support.of(points), model.card.tuning
    if not model.capabilities.refines:
        return support

    # The network is slow, and a sample shows whether it is needed: in a clean scan, it only judges lonely points.
    lonely = support.gaps > min(LONELY * np.median(support.gaps), LONELIEST)
    sample = np.arange(len(points)) % (len(points) // SAMPLED + 1) == 0
    for rows in (np.flatnonzero(sample | lonely), np.arange(len(points))):
        patches = cut_patches(points, rows)
        refinement = model.refine(patches.points, patches.sizes)
        move, normal, logit = refinement[:3]
        off_surface, stray = np.abs(np.einsum("pi,pi->p", move, normal)), support.stray.copy()
        stray[rows] = logit > tuning.stray
        if stray.mean() > MOST_STRAYS:
            stray[rows] = logit > np.quantile(logit, 1 - MOST_STRAYS * len(points) / len(rows))
        typical = (sample & ~stray)[rows]
        if (quiet := np.median(off_surface[typical]) < tuning.quiet) or len(rows) == len(points):
            break

    support = replace(support, stray=stray, error=_gauged(model, points[~stray], refinement))
    if quiet:
        return support
    noise = 1.48 * float(np.median((off_surface * patches.radii)[typical]))
    denoised = points + np.einsum("pi,pij->pj", move, patches.axes) * patches.radii[:, None]
    normals = np.einsum("pi,pij->pj", normal, patches.axes)
    return replace(support, denoised=denoised, normals=normals, noise=noise, error=max(support.error, noise))


def _gauged(model: Model, points: np.ndarray, fine: Refined) -> float:
    """The size of the (N, 3) points' errors; 0 if the network cannot tell.

    Neighbouring pixels of a camera err alike, which shows only in the wider patches of a sample. But in those, the
    two sides of a thin wall look like noise too, so the `fine` patches' verdict sets a limit.
    """
    if fine.log_noise is None:
        return 0.0
    sample = points[even_rows(points, GAUGED)]
    patches = cut_patches(sample, slice(None, None, 3))
    log_noise = model.refine(patches.points, patches.sizes).log_noise
    assert log_noise is not None
    return float(min(np.exp(log_noise), WIDER * np.exp(fine.log_noise)) * np.sqrt(sample.var(axis=0).sum()))


def below(support: Support, ground: np.ndarray | None) -> Support:
    """The support, with the points under the ground marked as foreign."""
    if ground is None:
        return support
    return replace(support, foreign=support.foreign | (support.denoised @ ground[:3] + ground[3] < -BELOW_GROUND))


class Bleed(NamedTuple):
    """The small, open pieces apart from the rest of the support, such as a loose mask takes from the background."""

    labels: np.ndarray  # (S,): each point's piece, or -1
    far: np.ndarray  # (S,) bool: so far off that it would sway the networks' frame
    pieces: np.ndarray  # (S,): labels of all the pieces, large and small

    @classmethod
    def of(cls, support: Support) -> "Bleed":
        labels, far = np.full(len(support.stray), -1), np.zeros(len(support.stray), bool)
        wide = np.zeros_like(labels)
        if len(rows := np.flatnonzero(support.kept)) > PATCH_POINTS:
            points, camera = support.denoised[rows], support.error > CAMERA_ERROR
            found = pieces(points, (LINK, CAMERA_LINK) if camera else (LINK,))
            wide[rows], own, far[rows] = found[0], found[-1], detached(points, found[0])
            # A depth camera also leaves sparse streaks at outlines. In a cleaner scan, such a piece is a thin part.
            small = camera & (np.bincount(own)[own] < SMALL * len(rows))
            labels[rows] = np.where(far[rows] | (small & (small.mean() < 0.5)), own, -1)
        for label in np.flatnonzero(np.bincount(labels + 1)[1:] >= FEWEST_ENCLOSING):
            if enclosing(support.measured[labels == label], support.error):
                labels[labels == label] = -1
        return cls(labels, far & (labels >= 0), wide)

    def dropped_from(self, support: Support, field: Field) -> Support:
        """The support, with the pieces marked as foreign that the predicted object does not pass through."""
        rows, foreign = np.flatnonzero(self.labels >= 0), support.foreign.copy()
        labels = self.labels[rows]
        passed = np.bincount(labels, field.distance_at(support.denoised[rows]) < PASSING)
        foreign[rows] |= (passed < 0.5 * np.bincount(labels))[labels]
        return replace(support, foreign=foreign)


def unoccluded(support: Support, rows: np.ndarray, guess: Guess, least_foreign: float) -> Support:
    """The support, with those of the `rows` marked that the network takes to be on something else."""
    if guess.foreign is None:
        return support
    foreign = support.foreign.copy()
    foreign[rows] = guess.foreign > max(least_foreign, np.quantile(guess.foreign, 1 - MOST_FOREIGN))
    return replace(support, foreign=foreign)


def moved_onto(support: Support, prior: np.ndarray) -> Support:
    """The support moved along its normals onto a network's (M, 3) points: a guide asks for the surface to change."""
    nearest = prior[nearest_neighbors(support.denoised, prior, 4)[0]].mean(axis=1)
    heights = np.einsum("ni,ni->n", nearest - support.denoised, support.normals)
    return replace(support, shift=heights[:, None] * support.normals)
