"""The losses for networks that restore users' scans, on labelled pairs."""

from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F

from pointmend.learn.datasets.shape import DISTANCE_STEP
from pointmend.learn.networks.echoes import Trust
from pointmend.learn.networks.network import Network
from pointmend.learn.networks.prediction import FieldValues, Prediction, Ranking
from pointmend.learn.networks.refiner import Refinement
from pointmend.learn.networks.surface import TRAINING_PROBES
from pointmend.learn.synthesis.pair import Batch
from pointmend.model.conventions import COVERAGE, NEAR, SKIN
from pointmend.ops import gather, nearest_distances, nearest_neighbors

SQUARED = 2.0  # weight of the squared distance beside the distance: a far miss is worse than several near ones
RECALL = 0.6  # weight of the target-to-prediction term; the reverse term has the rest
COARSE = 0.5  # weight of each stage before the last
COARSE_TARGET = 3  # target points for each point of a coarse stage
DISTANCE_CLAMP = 0.08  # signed distances count up to this
ON_SURFACE = 0.035  # an echo is right if it is this near
ROUND_WEIGHTS = (0.25, 0.4, 1.0)  # of the straightener's rounds
SOFTNESS = 0.012  # the signed distance that makes one logit of being inside


def restoration_loss(network: Network, prediction: Prediction, batch: Batch) -> dict[str, Tensor]:
    """The terms to add up, for the pairs of `synthesis.mixture`. Distances count in the object's unit sphere."""
    unit = batch.labels["unit"][:, None]
    clouds = [prediction.seeds, *prediction.stages[:-1]]
    coarse = [_chamfer(cloud, batch.target[:, : COARSE_TARGET * cloud.shape[1]], unit) for cloud in clouds]
    terms = {
        "shape": _chamfer(prediction.points, batch.target, unit),
        "coarse": COARSE * torch.stack(coarse).sum(),
    }
    if prediction.rankings and network.config.learn_scores:
        terms["ranking"] = 0.005 * torch.stack([_ranking(each, batch.target) for each in prediction.rankings]).sum()
    if prediction.assessment is not None:
        terms["error"] = 0.01 * _error(prediction.assessment.log_error, prediction.points.detach(), batch.target)
        terms["foreign"] = 0.3 * F.binary_cross_entropy_with_logits(
            prediction.assessment.foreign, batch.labels["foreign"]
        )
    if prediction.refinement is not None:
        terms |= _refinement(prediction.refinement, batch.labels)
    return terms if prediction.field is None else terms | surface_loss(prediction, batch)


def surface_loss(prediction: Prediction, batch: Batch) -> dict[str, Tensor]:
    """The terms of `restoration_loss` that the surface stage learns from."""
    assert prediction.field is not None
    true = _true_distances(prediction.field.places, batch.labels)
    terms = _field(prediction.field, true)
    if prediction.volume_range is not None:
        terms["volume"] = 0.05 * _volume(prediction.volume_range, prediction.field, true, batch.target)
    if prediction.echoes is not None:
        terms["trust"] = 0.05 * _trust(prediction.echoes.judged, batch.labels)
    return terms


def straightening_loss(prediction: Prediction, batch: Batch) -> Tensor:
    """For the pairs of `synthesis.bends`. Sliding along the surface does little harm, and cannot be seen."""
    misses = torch.stack(prediction.stages) - batch.target
    squares = (misses * batch.labels["normals"]).sum(dim=-1).square() + 0.03 * misses.square().sum(dim=-1)
    return 50 * (squares + 1e-6).sqrt().mean(dim=(1, 2)) @ misses.new_tensor(ROUND_WEIGHTS)


def displacement_loss(prediction: Prediction, batch: Batch) -> Tensor:
    """For the pairs of `synthesis.embossing`: mostly the distance from the target's tangent planes."""
    misses = prediction.points - batch.target
    squares = (misses * batch.labels["normals"]).sum(dim=-1).square() + 0.03 * misses.square().sum(dim=-1)
    # Where a corner may be sharp or round, distances alone would rate all that lies between alike.
    return 10 * ((squares + 2.5e-5).sqrt() + 5 * squares).mean()


def _chamfer(cloud: Tensor, target: Tensor, unit: Tensor) -> Tensor:
    """Between (B, N, 3) and (B, M, 3) clouds, whose lengths are multiplied by the (B, 1) `unit`."""
    off, missed = nearest_distances(cloud, target) * unit, nearest_distances(target, cloud) * unit
    return (1 - RECALL) * (off + SQUARED * off**2).mean() + RECALL * (missed + SQUARED * missed**2).mean()


def _ranking(ranking: Ranking, target: Tensor) -> Tensor:
    """Scores should follow how much worse the target would be covered without each candidate."""
    with torch.no_grad():
        candidates, target = ranking.candidates, target[:, : COARSE_TARGET * ranking.scores.shape[1]]
        nearest = nearest_neighbors(target, candidates, 2)
        first, second = (gather(candidates, nearest) - target[:, :, None]).norm(dim=-1).unbind(dim=-1)
        # Rounding can put the second neighbour nearer than the first, and the root of that would be NaN.
        worth = torch.zeros_like(ranking.scores).scatter_add_(1, nearest[..., 0], (second - first).relu()).sqrt()
        worth = (worth - worth.mean(dim=1, keepdim=True)) / (worth.std(dim=1, keepdim=True) + 1e-8)
    return F.mse_loss(ranking.scores, worth)


def _error(log_error: Tensor, output: Tensor, target: Tensor) -> Tensor:
    """The likelihood of an exponential distribution, whose best parameter is the mean error."""
    error = nearest_distances(output, target) + 0.01
    return (error * (-log_error).exp() + log_error - error.log()).mean()


def _refinement(refinement: Refinement, labels: dict[str, Tensor]) -> dict[str, Tensor]:
    kept, normal = 1 - labels["patch_stray"], labels["patch_normal"]
    miss = refinement.move - labels["patch_move"]
    # Sliding along the surface does little harm, so it counts for less than leaving it.
    squared = (miss * normal).sum(dim=-1).square() + 0.1 * miss.square().sum(dim=-1)
    terms = {
        "move": 0.3 * (kept * (squared + 1e-3).sqrt()).mean(),
        "normal": 0.03 * (kept * (1 - (refinement.normal * normal).sum(dim=-1).abs())).mean(),
        "stray": 0.1 * F.binary_cross_entropy_with_logits(refinement.stray, labels["patch_stray"]),
    }
    if refinement.log_noise is not None:
        terms["noise"] = 0.02 * F.smooth_l1_loss(refinement.log_noise, labels["patch_noise"].log(), beta=0.3)
    return terms


def _true_distances(places: Tensor, labels: dict[str, Tensor]) -> Tensor:
    """(B, Q) at (B, Q, 3) places, read trilinearly. `grid_sample` would first turn the whole grids into floats."""
    affine, grids = labels["to_distances"], labels["distances"]
    nodes = grids.shape[-1]
    index = (places.float() @ affine[:, :3] + affine[:, 3:] + 1) * ((nodes - 1) / 2)
    index = index.nan_to_num().clamp(0, nodes - 1.001).permute(2, 0, 1).contiguous()
    x, y, z = index.long()
    corners = torch.tensor([(a * nodes + b) * nodes + c for a, b, c in product((0, 1), repeat=3)], device=x.device)
    rows = ((x * nodes + y) * nodes + z)[:, None] + corners[:, None]
    true = grids.flatten(1).gather(1, rows.flatten(1)).view_as(rows).float()
    for share in index.frac():
        low, high = true.chunk(2, dim=1)
        true = low.lerp(high, share[:, None])
    return true[:, 0] * DISTANCE_STEP


def _trust(trust: Trust, labels: dict[str, Tensor]) -> Tensor:
    right = ((ON_SURFACE - _true_distances(trust.places, labels).abs()) / 0.006).sigmoid()
    # Each scan counts about the same, however little of it is missing.
    weights = trust.new / (trust.new.sum(dim=1, keepdim=True) + 0.1 * trust.new.shape[1])
    return (weights * F.binary_cross_entropy_with_logits(trust.logits, right, reduction="none")).sum(dim=1).mean()


def _volume(logs: Tensor, field: FieldValues, true: Tensor, target: Tensor) -> Tensor:
    """The pinball loss of the range's (B, 2) logs. Both volumes are counted at the probes that fill the grid."""
    with torch.no_grad():
        places, found, true = (values[:, -TRAINING_PROBES[-1] :] for values in (field.places, field.distance, true))
        found, true = ((-distances / (0.5 * SOFTNESS)).sigmoid().sum(dim=1) + 0.5 for distances in (found + SKIN, true))
        within = (target >= places.amin(dim=1, keepdim=True)) & (target <= places.amax(dim=1, keepdim=True))
        ratio = true / within.all(dim=-1).float().mean(dim=1).clamp_min(0.1) / found
    over, levels = ratio.log()[:, None] - logs, logs.new_tensor([1 - COVERAGE, 1 + COVERAGE]) / 2
    return torch.maximum(levels * over, (levels - 1) * over).sum(dim=1).mean()


def _field(field: FieldValues, true: Tensor) -> dict[str, Tensor]:
    """The surface stage against the (B, Q) true signed distances."""
    entropy = F.binary_cross_entropy_with_logits
    wanted, logit = true - SKIN, -field.distance / SOFTNESS
    miss = field.distance - wanted.clamp(-DISTANCE_CLAMP, DISTANCE_CLAMP)
    # Where the truth lies beyond the band, an answer that does too is nearly right.
    miss = torch.where((wanted.abs() >= DISTANCE_CLAMP) & (miss * wanted > 0), 0.1 * miss, miss)
    # Every term is least for the true distances. A sharper target would steepen the field about the skin, and so
    # move the true surface, which is read SKIN below that, outwards.
    inside, guessed = (-wanted / SOFTNESS).sigmoid(), logit.sigmoid()
    # A soft intersection over union counts each object the same. Without it, thin ones would do best by vanishing.
    overlap = inside.minimum(guessed).sum(dim=1) / inside.maximum(guessed).sum(dim=1).clamp_min(1)
    return {
        "distance": 2 * miss.abs().mean(),
        "inside": 0.1 * entropy(logit, inside),
        "overlap": 0.1 * (1 - overlap).mean(),
        "near": 0.05 * entropy(field.near, (true.abs() < NEAR).float()),
    }
