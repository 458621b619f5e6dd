"""A network with its loss and optimiser: one step of training, alike in every process."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pointmend.data.pair import Batch
from pointmend.distributed import World
from pointmend.models.network import Network
from pointmend.models.prediction import Prediction
from pointmend.training.muon import Muon
from pointmend.training.objective import restoration_loss
from pointmend.training.recipe import Recipe
from pointmend.training.samples import NETWORK

OPTIMIZERS = {"muon": Muon, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}


class Learner:
    def __init__(self, network: Network, recipe: Recipe, world: World) -> None:
        self.network, self.recipe, self.world = network.to(world.device), recipe, world
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        settings = recipe.optimizer
        self.optimizer = OPTIMIZERS[settings.name](self.weights, lr=settings.lr, weight_decay=settings.weight_decay)
        self.compiled = torch.compile(network, dynamic=False) if recipe.compile else network

    def predict(self, batch: Batch) -> Prediction:
        """In training, by the compiled network and in the recipe's precision; otherwise as a user would run it."""
        hints = {} if batch.guide is None else {"guide": batch.guide}
        if getattr(self.network.config, "takes_box", False) and "box" in batch.labels:
            hints["box"] = batch.labels["box"]
        if not self.network.training:
            return self.network(batch.degraded, **hints)
        with torch.autocast(self.world.device.type, torch.bfloat16, enabled=self.recipe.precision == "bf16"):
            return self.compiled(batch.degraded, **hints)

    def losses(self, prediction: Prediction, batch: Batch) -> dict[str, Tensor]:
        """The `loss` and, if it has several, its terms."""
        if not self.recipe.uses_labels():
            return {"loss": self.network.loss(prediction, batch.degraded, batch.target)}
        terms = restoration_loss(self.network, prediction, batch)
        return {"loss": torch.stack(list(terms.values())).sum(), **terms}

    def step(self, parts: Sequence[Batch], step: int, rate: float) -> dict[str, float]:
        """Learn from this process's parts of a batch. Returns the whole batch's losses and `gradient` norm.

        If one of them is not finite, the weights are left as they were.
        """
        seed = np.random.SeedSequence([self.recipe.seed, NETWORK, step, self.world.rank]).generate_state(1)
        torch.manual_seed(int(seed[0]))
        if not self.network.training:
            self.network.train()
        self.optimizer.zero_grad()
        totals = []
        for part in parts:
            batch = part.to(self.world.device)
            losses = self.losses(self.predict(batch), batch)
            share = len(batch.degraded) * self.world.size / self.recipe.batch
            (share * losses["loss"]).backward()
            totals.append(share * torch.stack(list(losses.values())).detach())
        total = torch.stack(totals).sum(dim=0)
        if self.world.size > 1:
            self._average(total)
        norm = torch.nn.utils.clip_grad_norm_(self.weights, self.recipe.optimizer.clip or math.inf)
        figures = dict(zip([*losses, "gradient"], torch.cat([total, norm[None]]).tolist(), strict=True))
        if all(map(math.isfinite, figures.values())):
            for group in self.optimizer.param_groups:
                group["lr"] = rate
            self.optimizer.step()
        return figures

    def _average(self, losses: Tensor) -> None:
        """Average losses, gradients and batch-norm statistics over the processes, in one message.

        DistributedDataParallel does not fit: the loss runs the patch network outside the network's forward pass.
        """
        statistics = [buffer for name, buffer in self.network.named_buffers() if "running_" in name]
        tensors = [losses, *(weight.grad for weight in self.weights if weight.grad is not None), *statistics]
        joined = self.world.average(torch.cat([tensor.reshape(-1) for tensor in tensors]))
        for tensor, mean in zip(tensors, joined.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(mean.view(tensor.shape))
