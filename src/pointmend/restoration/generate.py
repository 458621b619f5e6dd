"""Which new points a restored cloud gets, and how many."""

from dataclasses import dataclass, replace

import numpy as np

from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.clean import Support
from pointmend.restoration.fill import Fans, apportion
from pointmend.restoration.mirror import mirror_images
from pointmend.restoration.predict import Guess
from pointmend.restoration.scan import scramble

FEWEST_OUTPUT = 12288  # a sparse scan is filled in until the whole has about this many points
MOST_NEW = 2_000_000
TOLERANCE = 0.05  # of the object's radius: confidence is the chance that the true surface is this near
# The confidence that new surface needs, by the probability that the scan lacks any surface at all.
NEEDED = ([0.7, 0.9, 0.96], [1.0, 0.65, 0.0])
UNSEEN = 0.3  # probability above which the scan is taken to lack a guessed point
LEAST_GAP = 0.3  # in patch radii of the support: a guess that is nearer to the scan adds nothing to it
FEWEST_TO_MIRROR = 30
MIRRORED = 0.95  # mirror images are dense, so they wait until the scan is this likely to lack surface
REPLACED = 0.04  # of the object's radius: a mirror image replaces guesses within this plus half their error
WIDEST = 1.2  # the most surface that a guessed point stands for, over the typical
SURE = 0.5  # the confidence from which new surface has the scan's full density
SPARSEST = 0.1  # the least share of that density
THINNING = 3.0  # further points are spread by confidence to this power


@dataclass(frozen=True)
class NewPoints:
    """In working coordinates. The normals have either sign."""

    points: np.ndarray
    normals: np.ndarray
    confidence: np.ndarray


@dataclass(frozen=True)
class Surface:
    """The restored surface: first the scan's support, then what the scan lacks."""

    fans: list[Fans]
    confidence: np.ndarray
    seen: int  # how many of its points are the support's

    @classmethod
    def of(cls, support: Support, guess: Guess, min_confidence: float) -> "Surface":
        seen = support.corrected[support.kept]
        fans = [Fans.of(seen, support.normals[support.kept])]
        nearest, gaps = nearest_neighbors(guess.points, seen, 1)
        missing = gaps[:, 0] > LEAST_GAP * support.radii[support.kept][nearest[:, 0]]
        if guess.unseen is not None:
            missing &= guess.unseen > UNSEEN
        confidence = _confidence(guess.error, guess.radius)
        missing &= confidence >= max(min_confidence, np.interp(guess.incomplete, *NEEDED))
        errors = [0.1 * np.sqrt(fans[0].areas) + 0.5 * support.noise + 1e-9]
        if guess.incomplete > MIRRORED and missing.sum() > FEWEST_TO_MIRROR:
            spacing = 0.6 * float(np.sqrt(np.median(fans[0].areas)))
            images = mirror_images(
                seen, fans[0].normals, spacing, guess.points[missing], guess.error[missing], guess.radius
            )
            if len(images.points):
                fans.append(Fans.of(images.points, images.normals, around=seen))
                errors.append(images.error)
                gaps = nearest_neighbors(guess.points, images.points, 1)[1][:, 0]
                missing &= gaps > REPLACED * guess.radius + 0.5 * guess.error
        if missing.any():
            guessed = Fans.of(guess.points[missing], around=guess.points[~missing])
            # Where the network is unsure it scatters a few points. They mark a possibility, not a wide surface.
            fans.append(replace(guessed, areas=np.minimum(guessed.areas, WIDEST * _typical_area(guess.points))))
            errors.append(guess.error[missing])
        return cls(fans, _confidence(np.concatenate(errors), guess.radius), len(seen))

    def wanted(self, measured: int, total: int | None, min_confidence: float) -> tuple[np.ndarray, float]:
        """How many new points each point should get, given the number of measured ones; and the share of those to keep.

        New surface first gets the scan's own density. Further points go to the scan's gaps and to confident surface.
        """
        areas = np.concatenate([fans.areas for fans in self.fans])
        is_new = np.arange(len(areas)) >= self.seen
        matching = is_new * areas * measured / areas[: self.seen].sum() * (self.confidence / SURE).clip(SPARSEST, 1)
        matched = measured + matching.sum()
        spare = (max(FEWEST_OUTPUT, matched) if total is None else total) - matched
        if spare <= 0:
            return matching, (matched + spare) / matched
        filling = areas * self.confidence**THINNING * (self.confidence >= min_confidence) + 1e-30
        return matching + spare * filling / filling.sum(), 1.0

    def sample(self, wanted: np.ndarray, count: int) -> NewPoints:
        """Exactly `count` new points, spread as wanted."""
        luck = scramble(np.concatenate([fans.points for fans in self.fans]))
        counts = apportion(wanted, count, luck)
        parts, start = [], 0
        for fans in self.fans:
            rows = slice(start, start + len(fans.points))
            points, parents = fans.children(counts[rows], luck[rows])
            parts.append((points, fans.normals[parents], self.confidence[rows][parents]))
            start = rows.stop
        return NewPoints(*map(np.concatenate, zip(*parts, strict=True)))


def _confidence(error: np.ndarray, radius: float) -> np.ndarray:
    """Errors are taken to be exponentially distributed, as in training."""
    return 1 - np.exp(-TOLERANCE * radius / error)


def _typical_area(points: np.ndarray) -> float:
    return float(np.pi * np.median(nearest_neighbors(points[::4], points, 8)[1][:, -1]) ** 2 / 7)
