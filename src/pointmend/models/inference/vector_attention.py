"""Vector attention with its batch norms and biases folded away, one cached chunk of edges at a time."""

from typing import NamedTuple

import torch
from torch import Tensor

from pointmend.layers.chunks import chunk_rows, fold_norm
from pointmend.layers.vector_attention import VectorAttention
from pointmend.models.inference.base import Rewritten


def flat_rows(index: Tensor, rows: int) -> Tensor:
    """(B, N, k) indices into clouds of `rows` points, as (B * N, k) indices into all of them."""
    return (index + rows * torch.arange(len(index)).view(-1, 1, 1)).flatten(0, 1)


class Folded(NamedTuple):
    """relu(x + b) is max(x, -b) + b, and that last b joins the next layer's bias. So a hidden layer has a `floor`."""

    position: Tensor
    position_floor: Tensor
    delta: Tensor
    delta_bias: Tensor
    relation: Tensor
    relation_floor: Tensor
    logits: Tensor  # their bias is the same for all neighbours, so the softmax ignores it


class FastVectorAttention(Rewritten, VectorAttention):
    @staticmethod
    def fits(layer: VectorAttention) -> bool:
        return layer.softmax == "softmax" and layer.position is not None and not layer.combined

    def fold(self) -> Folded:
        assert self.position is not None
        first, second = self.position.linears
        position, position_bias = fold_norm(first, self.position.norms[0])
        relation, relation_bias = fold_norm(self.relation, self.relation_norm)
        delta_bias = second.weight @ position_bias + second.bias
        return Folded(
            position.T, -position_bias, second.weight.T, delta_bias, relation.T, -relation_bias, self.logits.weight.T
        )

    def fast_forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        points: Tensor,
        neighbors: Tensor,
        region: Tensor | None = None,
        record: list[Tensor] | None = None,
    ) -> Tensor:
        if record is not None:
            return VectorAttention.forward(self, query, key, value, points, neighbors, region, record)
        folded: Folded = self._folded
        batch, count, k = neighbors.shape
        width, points = query.shape[-1], points.flatten(0, 1)
        # With r = query_i - key_j + delta, an edge's value_j + delta is r + (value + key)_j - query_i. The weights sum
        # to 1, so the last term can wait until after the sum, and delta never has to exist by itself.
        query, carried = query.flatten(0, 1), (value + key).flatten(0, 1)
        own, theirs = query + folded.delta_bias, -key.flatten(0, 1)
        if region is not None:
            own, theirs = own + region.flatten(0, 1), theirs - region.flatten(0, 1)

        result = query.new_empty(batch * count, self.rate, width)
        size = chunk_rows(len(result), k * max(folded.logits.shape), points.device)
        chunks = (x.split(size) for x in (flat_rows(neighbors, count), points[:, None], own[:, None], result))
        for index, centres, own_terms, out in zip(*chunks, strict=True):
            edges = index.flatten()
            offsets = (centres - points.index_select(0, edges).view(-1, k, 3)).view(-1, 3)
            relation = theirs.index_select(0, edges)
            relation.view(-1, k, width).add_(own_terms)
            relation.addmm_((offsets @ folded.position).clamp_min_(folded.position_floor), folded.delta)
            logits = (relation @ folded.relation).clamp_min_(folded.relation_floor) @ folded.logits
            weights = logits.view(len(index), k, self.rate, -1).softmax(dim=1)
            values = carried.index_select(0, edges).add_(relation).view(-1, k, 1, width)
            torch.sum(weights.mul_(values) if weights.shape[-1] == width else weights * values, dim=1, out=out)
        return result.sub_(query[:, None]).view(batch, -1, width)
