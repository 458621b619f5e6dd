"""A network with its loss and optimiser: one step of training, alike in every process."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from pointmend.learn.distributed import World
from pointmend.learn.networks.extras import Extras
from pointmend.learn.networks.layers.hints import HintTensors
from pointmend.learn.networks.network import Network
from pointmend.learn.networks.prediction import Prediction
from pointmend.learn.synthesis.pair import Batch
from pointmend.learn.training.muon import Muon
from pointmend.learn.training.objective import displacement_loss, restoration_loss, straightening_loss, surface_loss
from pointmend.learn.training.recipe import Recipe
from pointmend.learn.training.samples import NETWORK
from pointmend.model.card import Capabilities

OPTIMIZERS = {"muon": Muon, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}


def network_inputs(takes: Capabilities, batch: Batch) -> dict[str, Any]:
    """The keyword arguments of `Network.forward`, as far as the network takes them and the batch has them."""
    labels = batch.labels
    if "bent" in labels:
        return {"extras": Extras(bent=labels["bent"])}
    if "anchors" in labels:
        return {"extras": Extras(anchors=labels["anchors"])}
    inputs: dict[str, Any] = {} if batch.guide is None else {"guide": batch.guide}
    if takes.box and "box" in labels:
        inputs["box"] = labels["box"]
    if (takes.hints or takes.refines or takes.surface) and "ranges" in labels:
        patches = (
            (labels["patch_points"], labels["patch_sizes"]) if takes.refines and "patch_points" in labels else None
        )
        inputs["extras"] = Extras(HintTensors.among(labels), labels.get("scan"), patches, labels["marks"])
    return inputs


class Learner:
    def __init__(self, network: Network, recipe: Recipe, world: World) -> None:
        self.network, self.recipe, self.world = network.to(world.device), recipe, world
        # Where the surface stage learns alone, the prior runs as it does in use: without noise or gradients.
        self.trained = network.get_submodule("surface") if recipe.loss == "surface" else network
        if self.trained is not network:
            network.eval().requires_grad_(False)
            self.trained.requires_grad_(True)
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        self.statistics = [buffer for name, buffer in network.named_buffers() if "running_" in name]
        settings = recipe.optimizer
        self.optimizer = OPTIMIZERS[settings.name](self.weights, lr=settings.lr, weight_decay=settings.weight_decay)
        if isinstance(self.optimizer, Muon) and recipe.precision == "bf16":
            self.optimizer.dtype = torch.bfloat16
        self.parallel: nn.Module = network
        if world.size > 1:
            # Some parts get no gradient by design, such as the layers after the last that an output depends on.
            self.parallel = DistributedDataParallel(network, find_unused_parameters=self.trained is network)
            # `_average_statistics` keeps the buffers alike. The argument of this name warns in torch 2.13.
            self.parallel.broadcast_buffers = False
        self.compiled = torch.compile(self.parallel, dynamic=False) if recipe.compile else self.parallel

    def predict(self, batch: Batch) -> Prediction:
        """In training, by the compiled network and in the recipe's precision; otherwise as a user would run it."""
        inputs = network_inputs(self.network.capabilities, batch)
        if not self.trained.training:
            return self.network(batch.degraded, **inputs)
        with torch.autocast(self.world.device.type, torch.bfloat16, enabled=self.recipe.precision == "bf16"):
            return self.compiled(batch.degraded, **inputs)

    def losses(self, prediction: Prediction, batch: Batch) -> dict[str, Tensor]:
        """The `loss` and, if it has several, its terms."""
        if self.recipe.loss == "straightening":
            return {"loss": straightening_loss(prediction, batch)}
        if self.network.capabilities.displaces:
            return {"loss": displacement_loss(prediction, batch)}
        if not self.recipe.uses_labels():
            return {"loss": self.network.loss(prediction, batch.degraded, batch.target)}
        if self.recipe.loss == "surface":
            terms = surface_loss(prediction, batch)
        else:
            terms = restoration_loss(self.network, prediction, batch)
        return {"loss": torch.stack(list(terms.values())).sum(), **terms}

    def step(self, parts: Sequence[Batch], step: int, rate: float) -> dict[str, float]:
        """Learn from this process's parts of a batch. Returns the whole batch's losses and `gradient` norm.

        If one of them is not finite, the weights and the batch norms' statistics are left as they were.
        """
        if self.recipe.precision != "tf32":
            return self._step(parts, step, rate)
        before = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("high")
        try:
            return self._step(parts, step, rate)
        finally:
            torch.set_float32_matmul_precision(before)

    def _step(self, parts: Sequence[Batch], step: int, rate: float) -> dict[str, float]:
        # Seeded by the step, so that a resumed run draws the same selection noise.
        seed = np.random.SeedSequence([self.recipe.seed, NETWORK, step, self.world.rank]).generate_state(1)
        torch.manual_seed(int(seed[0]))
        if not self.trained.training:
            self.trained.train()
        self.optimizer.zero_grad()
        # The forward pass updates these before anything tells whether it was finite.
        totals, statistics = [], [buffer.clone() for buffer in self.statistics]
        for part in parts:
            batch = part.to(self.world.device)
            share = len(batch.degraded) * self.world.size / self.recipe.batch
            with self._exchanging(part is parts[-1]):
                losses = {name: share * value for name, value in self.losses(self.predict(batch), batch).items()}
                losses["loss"].backward()
            totals.append(torch.stack(list(losses.values())).detach())
        total = self.world.average(torch.stack(totals).sum(dim=0))
        if self.world.size > 1:
            self._average_statistics()
        norm = torch.nn.utils.clip_grad_norm_(self.weights, self.recipe.optimizer.clip or math.inf)
        figures = dict(zip([*losses, "gradient"], torch.cat([total, norm[None]]).tolist(), strict=True))
        if all(map(math.isfinite, figures.values())):
            for group in self.optimizer.param_groups:
                group["lr"] = rate
            self.optimizer.step()
        else:
            self._set_statistics(statistics)
        return figures

    def _exchanging(self, last: bool) -> AbstractContextManager:
        """Gradients are averaged over the processes once a step, with its last part."""
        parallel = self.parallel
        return parallel.no_sync() if isinstance(parallel, DistributedDataParallel) and not last else nullcontext()

    def _average_statistics(self) -> None:
        """Batch norms' running statistics. DistributedDataParallel would only copy the first process's, a step late."""
        if self.statistics:
            means = self.world.average(torch.cat(self.statistics))
            self._set_statistics(means.split([len(buffer) for buffer in self.statistics]))

    def _set_statistics(self, values: Sequence[Tensor]) -> None:
        for buffer, value in zip(self.statistics, values, strict=True):
            buffer.copy_(value)
