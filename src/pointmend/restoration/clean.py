"""Local repair: the patch network finds noise and outliers in the support."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from pointmend.geometry.patches import cut_patches
from pointmend.models.refiner import Refiner

CHUNK = 512  # patches that stay in the CPU's cache together
QUIET = 0.02  # typical move, in patch radii, below which the scan counts as clean and nothing moves
STRAY = 0.5  # logit above which a point is an outlier
MOST_STRAYS = 0.3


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


def clean(points: np.ndarray, refiner: Refiner | None) -> Support:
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

    stray = logit > max(STRAY, np.quantile(logit, 1 - MOST_STRAYS))
    support = replace(support, normals=np.einsum("pi,pij->pj", normal, patches.axes), stray=stray)
    off_surface = np.abs(np.einsum("pi,pi->p", move, normal))[~stray]
    if np.median(off_surface) < QUIET:
        return support
    denoised = points + np.einsum("pi,pij->pj", move, patches.axes) * patches.radii[:, None]
    return replace(support, denoised=denoised, noise=1.48 * float(np.median(off_surface * patches.radii[~stray])))
