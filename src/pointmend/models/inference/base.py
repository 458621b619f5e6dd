"""When a faster form may run, and what it keeps between calls."""

from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn


class Rewritten(nn.Module):
    """Comes before a plain layer among the bases, and runs `fast_forward` in place of its `forward`.

    The plain form still runs in training, for gradients, under autocast or a compiler, and off the CPU.
    """

    _stamp: list[tuple[int, int]] | None = None
    _folded: Any = None

    @staticmethod
    def fits(layer: Any) -> bool:
        """Whether the faster form covers this variant of the layer."""
        return True

    def fold(self) -> Any:
        """Whatever `fast_forward` can work out from the weights alone."""

    def fast_forward(self, *arguments: Any) -> Any:
        raise NotImplementedError

    def forward(self, *arguments: Any) -> Any:
        if torch.compiler.is_compiling() or self.training or torch.is_autocast_enabled("cpu"):
            return super().forward(*arguments)
        tensors = list(chain(self.parameters(), self.buffers()))
        inputs = [argument for argument in arguments if isinstance(argument, Tensor)]
        wants_gradient = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in chain(tensors, inputs))
        if wants_gradient or not inputs[0].is_cpu or inputs[0].dtype != torch.float32:
            return super().forward(*arguments)
        # New or changed weights are folded afresh. Tensors made in inference mode do not count their changes.
        stamp = [(tensor.data_ptr(), 0 if tensor.is_inference() else tensor._version) for tensor in tensors]
        if stamp != self._stamp:
            self._folded, self._stamp = self.fold(), stamp
        return self.fast_forward(*arguments)
