"""A network's size and arithmetic."""

from typing import Any, ClassVar, NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from torch.utils.flop_counter import FlopCounterMode

from pointmend.geometry.guidance import ANCHORS
from pointmend.learn.networks.extras import Extras
from pointmend.learn.networks.registry import build, is_outside


class Cost(NamedTuple):
    parameters: int
    multiply_adds: int  # in the matrix products and convolutions of one pass on points alone
    output_points: int


class _KnownShapes(TorchDispatchMode):
    """Remembers the shapes of results on the meta device. torch works them out in Python, and presets repeat them."""

    results: ClassVar[dict[str, Any]] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.is_view or func._schema.is_mutable or not (args and getattr(args[0], "is_meta", False)):
            return func(*args, **kwargs)
        key = str((func, [*map(_layout, args)], kwargs))
        if key not in self.results:
            self.results[key] = func(*args, **kwargs)
        return tree_map_only(torch.Tensor, _another, self.results[key])


def _another(known: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(known.shape, known.stride(), dtype=known.dtype, device=known.device)


def _layout(value: Any) -> Any:
    return (value.shape, value.stride(), value.dtype) if isinstance(value, torch.Tensor) else value


def cost_of(config: Any, input_points: int) -> Cost:
    # Our networks' work follows from shapes alone. Another's may depend on values, so it has to run.
    with torch.random.fork_rng(devices=[]), torch.device("cpu" if is_outside(config) else "meta"):
        network, points = build(config).eval(), torch.rand(1, input_points, 3)
        given: dict[str, Any] = {"guide": points} if network.guided else {}
        if network.capabilities.displaces:  # as if one feature reached every point
            given = {"extras": Extras(anchors=torch.rand(1, ANCHORS, 10))}
        # The counter does not see the CPU's fused attention, which torch's own layers also choose without gradients.
        counter = FlopCounterMode(display=False)
        with torch.set_grad_enabled(is_outside(config)), sdpa_kernel(SDPBackend.MATH), _KnownShapes(), counter:
            output = network(points, **given).points
    return Cost(sum(weight.numel() for weight in network.parameters()), counter.get_total_flops() // 2, output.shape[1])
