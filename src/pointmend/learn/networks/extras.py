"""The inputs of a network's further parts: see `Capabilities`."""

from typing import NamedTuple

from torch import Tensor

from pointmend.learn.networks.layers.hints import HintTensors


class Extras(NamedTuple):
    """Inputs for the parts that the papers' networks lack. A part that is given none does not run."""

    hints: HintTensors | None = None
    scan: Tensor | None = None  # (B, S, 3) for the surface stage, which also needs `hints`
    patches: tuple[Tensor, Tensor] | None = None  # the arguments of `Refiner.forward`
    marks: Tensor | None = None  # (B, S, MARKS) for the rows of the input and of `scan`: see `conventions.marked`
    bent: Tensor | None = None  # (B, N, 10): the input as `surface_samples` gives it. Only the straightener runs then
    anchors: Tensor | None = None  # (B, A, 10) of one `geometry.guidance.Feature`, in whose frame the input is
