"""What training and restoration may ask of a network of either family."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor, nn

from pointmend.models.prediction import Prediction


class Network(nn.Module, ABC):
    """Maps (B, N, 3) points to a `Prediction`."""

    config: Any  # the family's frozen dataclass, from which the network can be built again

    @abstractmethod
    def loss(self, prediction: Prediction, points: Tensor, target: Tensor) -> Tensor:
        """The paper's training loss, averaged over the batch."""

    def anneal(self, progress: float) -> None:
        """Set whatever changes as training goes from progress 0 to 1."""
