"""The seed generator (Eq. 1)."""

from torch import Tensor, nn

from pointmend.layers.generators import Surroundings, make_generator
from pointmend.layers.mlp import MLP, ResidualMLP
from pointmend.models.seedformer.config import SeedFormerConfig
from pointmend.ops import nearest_neighbors


class SeedGenerator(nn.Module):
    """Splits each patch into seeds that cover the whole object. Without `patch_seeds` they come from the code alone."""

    def __init__(self, config: SeedFormerConfig) -> None:
        super().__init__()
        hidden, code = config.seed_hidden, config.code_width
        self.config = config
        self.split: nn.Module
        if config.patch_seeds:
            rate = config.seeds // config.encoder_points[-1]
            self.split = make_generator(
                config.encoder_widths[-1], hidden, 0, rate, config.upsample, config.seed_softmax
            )
        else:
            self.split = nn.Linear(code, config.seeds * hidden)
        self.first = ResidualMLP(hidden + code, hidden, hidden)
        self.second = ResidualMLP(hidden, hidden // 2, hidden)
        self.third = ResidualMLP(hidden + code, hidden, config.seed_width)
        self.place = MLP([config.seed_width, config.upsample.offset_hidden, 3])

    def forward(self, centres: Tensor, patches: Tensor, code: Tensor) -> tuple[Tensor, Tensor]:
        """The seeds and their features."""
        if self.config.patch_seeds:
            neighbors = nearest_neighbors(centres, centres, self.config.upsample.neighbors)
            x = self.split(patches, patches, Surroundings(centres, neighbors))
        else:
            x = self.split(code)
        x = x.reshape(len(x), self.config.seeds, -1)
        x = self.third(self.second(self.first(x, code)), code)
        return self.place(x).float(), x
