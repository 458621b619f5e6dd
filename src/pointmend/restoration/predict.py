"""Running a network on a scan, and joining several runs into one guess at the whole object."""

from dataclasses import dataclass

import numpy as np
import torch

from pointmend.errors import PointmendError
from pointmend.geometry.frame import Frame, describe_box, input_frame
from pointmend.geometry.visibility import spread_directions
from pointmend.models.network import Network
from pointmend.ops.arrays import farthest_points, nearest_neighbors
from pointmend.restoration.box import Box
from pointmend.weights.card import ModelCard

PASSES = 4
GRID = 2048  # inputs are rounded to 1 / GRID, so that the same scan in other units gives the network the same bits
NEAREST_INPUTS = 6
VAGUE = 0.15  # in working coordinates: the expected error at which averaging fades


@dataclass(frozen=True)
class Guess:
    """The whole object as a network sees it, in working coordinates."""

    points: np.ndarray  # (M, 3)
    error: np.ndarray  # (M,): each point's expected distance from the true surface
    unseen: np.ndarray | None = None  # (M,): probability that the scan lacks the surface here
    incomplete: float = 1.0  # probability that the scan lacks any surface
    distorted: float = 0.0  # probability that the scan is distorted
    shift: np.ndarray | None = None  # (N, 3): undoes the distortion of each given point
    foreign: np.ndarray | None = None  # (N,): probability that a given point is not part of the object

    @property
    def radius(self) -> float:
        return float(np.linalg.norm(self.points - self.points.mean(axis=0), axis=1).max())


def predict(
    network: Network,
    card: ModelCard,
    points: np.ndarray,
    frame: Frame | None = None,
    box: Box | None = None,
    guide: np.ndarray | None = None,
) -> Guess:
    """Guess the whole object from its points, in the given frame or else in frames found from the points."""
    assesses = getattr(network.config, "assess", False)
    starts = spread_directions(PASSES if assesses else 1)
    inputs = [_sample(points, card, start) for start in starts]
    frames = [frame or input_frame(sample[: len(points)]) for sample in inputs]
    device = next(iter(network.state_dict().values())).device

    def batch(clouds: list[np.ndarray]) -> torch.Tensor:
        entered = np.stack([frame.enter(cloud) for frame, cloud in zip(frames, clouds, strict=True)])
        if card.sampling == "zero":
            entered = np.pad(entered, ((0, 0), (0, card.input_points - entered.shape[1]), (0, 0)))
        return torch.from_numpy((np.round(entered * GRID) / GRID).astype(np.float32)).to(device)

    hints = {}
    if guide is not None:
        hints["guide"] = batch([_sample(guide, card, start) for start in starts])
    if box is not None and getattr(network.config, "takes_box", False):
        described = np.stack([describe_box(frame, box.centre, box.half_edges) for frame in frames])
        hints["box"] = torch.from_numpy(np.round(described * GRID) / GRID).to(device)
    prediction = network(batch(inputs), **hints)
    if not prediction.points.isfinite().all():
        raise PointmendError("the model's output is not finite; its weights are broken")
    outputs = [frame.leave(cloud) for frame, cloud in zip(frames, _array(prediction.points), strict=True)]
    if prediction.assessment is None:
        # Without the network's own opinion, a point is trusted less the farther it is from the scan.
        gaps = nearest_neighbors(outputs[0], points, 1)[1][:, 0]
        return Guess(outputs[0], 0.01 + 0.2 * gaps)

    log_error, unseen, shift, foreign, incomplete, distorted = map(_array, prediction.assessment)
    scales = np.array([frame.scale for frame in frames])[:, None]
    agreed, (error, unseen) = _agree(outputs, np.stack([np.exp(log_error) * scales, unseen], axis=-1))
    shifts = [moves @ frame.axes * frame.scale for frame, moves in zip(frames, shift, strict=True)]
    opinions = np.column_stack([np.concatenate(shifts), foreign.ravel()])
    opinions = opinions[nearest_neighbors(points, np.concatenate(inputs), NEAREST_INPUTS)[0]].mean(axis=1)
    return Guess(
        agreed,
        error,
        _probability(unseen),
        float(_probability(incomplete.mean())),
        float(_probability(distorted.mean())),
        opinions[:, :3],
        _probability(opinions[:, 3]),
    )


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.cpu().numpy().astype(np.float64)


def _probability(logit: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logit / 2)) / 2


def _sample(points: np.ndarray, card: ModelCard, direction: np.ndarray) -> np.ndarray:
    """The points at the size that the card asks for; sampling starts at the outermost point in the given direction."""
    points = np.roll(points, -int(np.argmax(points @ direction)), axis=0)
    count = card.input_points
    if card.sampling == "farthest":
        return points[farthest_points(points, count)]
    picked = points[np.linspace(0, len(points), min(count, len(points)), endpoint=False).astype(int)]
    return picked if card.sampling == "zero" else np.resize(picked, (count, 3))


def _agree(clouds: list[np.ndarray], values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cloud that lies between all the (M, 3) clouds, and the mean of their (M, C) values on it, as (C, M).

    The first value is the expected error.
    """
    moments = np.array([np.concatenate([cloud.mean(axis=0), cloud.std(axis=0)]) for cloud in clouds])
    typical = int(np.linalg.norm(moments - moments.mean(axis=0), axis=1).argmin())
    points = clouds[typical]
    total, count, seen = np.zeros_like(points), np.zeros(len(points)), np.zeros(values.shape[1:])
    for cloud, own in zip(clouds, values, strict=True):
        # Each point is drawn to its nearest in every cloud, and to the points whose nearest it is.
        forward = nearest_neighbors(points, cloud, 1)[0][:, 0]
        backward = nearest_neighbors(cloud, points, 1)[0][:, 0]
        total += cloud[forward] + np.stack([np.bincount(backward, axis, len(points)) for axis in cloud.T], axis=1)
        count += 1 + np.bincount(backward, minlength=len(points))
        seen += own[forward]
    means = seen.T / len(clouds)
    # Averaging sharpens a surface, but it would only shrink the scatter of uncertain points.
    pull = np.exp(-means[0] / VAGUE)[:, None]
    return points + pull * (total / count[:, None] - points), means
