"""Faster forms of the costliest layers, for inference on a CPU. Each computes what its plain layer does."""

from torch import nn

from pointmend.layers.geometric import GeometricAttention
from pointmend.layers.mlp import MLP
from pointmend.layers.upsample import UpsampleLayer
from pointmend.layers.vector_attention import VectorAttention
from pointmend.models.inference.affine import by_columns
from pointmend.models.inference.base import Rewritten
from pointmend.models.inference.geometric import FastGeometricAttention
from pointmend.models.inference.query_mlp import FastQueryMLP
from pointmend.models.inference.upsample import FastUpsampleLayer
from pointmend.models.inference.vector_attention import FastVectorAttention
from pointmend.models.network import Network

__all__ = ["rewrite"]

REWRITES: dict[type, type[Rewritten]] = {
    GeometricAttention: FastGeometricAttention,
    MLP: FastQueryMLP,
    UpsampleLayer: FastUpsampleLayer,
    VectorAttention: FastVectorAttention,
}


def rewrite(network: Network) -> Network:
    """Give every layer that has one its faster form, in place. Parameters and their names stay as they are."""
    for module in network.modules():
        if isinstance(module, nn.Linear):
            module.weight.data = by_columns(module.weight.data)
        faster = REWRITES.get(type(module))
        if faster is not None and faster.fits(module):
            module.__class__ = faster
    last = network.get_submodule(f"upsampler.layers.{len(network.config.upsample.rates) - 1}")
    if isinstance(last, FastUpsampleLayer):
        last.keeps_features = network.capabilities.assesses
    return network
