"""Vector attention with its batch norms and biases folded away, one cached chunk of edges at a time."""

import math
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
    """The matrices are (in, out)."""

    position: Tensor
    position_bias: Tensor
    delta: Tensor
    delta_bias: Tensor
    relation: Tensor
    floor: Tensor  # relu(x + b) is max(x, -b) + b, and that last b only shifts the logits of all neighbours alike
    logits: Tensor  # to base 2, and without their bias, which the softmax ignores too


class FastVectorAttention(Rewritten, VectorAttention):
    @staticmethod
    def fits(layer: VectorAttention) -> bool:
        return layer.softmax == "softmax" and layer.position is not None and not layer.combined

    def fold(self) -> Folded:
        assert self.position is not None
        first, second = self.position.linears
        position, position_bias = fold_norm(first, self.position.norms[0])
        relation, relation_bias = fold_norm(self.relation, self.relation_norm)
        logits = self.logits.weight / math.log(2)
        delta, relation, logits = (matrix.T.contiguous() for matrix in (second.weight, relation, logits))
        return Folded(position.T, position_bias, delta, second.bias, relation, -relation_bias, logits)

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
        (batch, count, k), width = neighbors.shape, query.shape[-1]
        # Whatever is linear in an edge's two ends is worked out per point, as its `own` term and a term for `theirs`.
        # With r = query_i - key_j + delta, the edge's value_j + delta is r + (value + key)_j - query_i. The weights sum
        # to 1, so the last term can wait until after the sum, and delta never has to exist by itself.
        placed = (points - points[:, :1]) @ folded.position
        asking, answering = (query, key) if region is None else (query + region, key + region)
        own = torch.cat([placed + folded.position_bias, asking + folded.delta_bias], dim=-1).view(-1, 1, 2 * width)
        theirs, carried = torch.cat([placed, answering], dim=-1).view(-1, 2 * width), (value + key).view(-1, width)

        result = query.new_empty(batch * count, self.rate, width)
        size = chunk_rows(len(result), k * max(folded.logits.shape), points.device)
        chunks = zip(
            flat_rows(neighbors, count).view(-1).split(size * k), own.split(size), result.split(size), strict=True
        )
        for edges, own_terms, out in chunks:
            terms = theirs.index_select(0, edges).view(-1, k, 2 * width)
            position, relation = torch.sub(own_terms, terms, out=terms).view(-1, 2 * width).chunk(2, dim=1)
            relation.addmm_(position.relu_(), folded.delta)
            logits = ((relation @ folded.relation).clamp_min_(folded.floor) @ folded.logits).view(
                len(out), k, self.rate, -1
            )
            weights = logits.sub_(logits.amax(dim=1, keepdim=True)).exp2_()
            total = weights.sum(dim=1)
            values = carried.index_select(0, edges).add_(relation).view(-1, k, 1, width)
            weighted = weights.mul_(values) if weights.shape[-1] == width else weights * values
            torch.div(weighted.sum(dim=1), total, out=out)
        return result.sub_(query.view(-1, 1, width)).view(batch, -1, width)
