"""Every size and choice of a PQDT. The defaults are the authors' configuration."""

from dataclasses import dataclass
from typing import Literal

from pointmend.learn.networks.layers.checks import require, require_positive, require_same_length
from pointmend.learn.networks.layers.edge_conv import GROUPS
from pointmend.learn.networks.layers.upsample_config import UpsampleConfig
from pointmend.model.card import Capabilities


@dataclass(frozen=True)
class PQDTConfig:
    # The stem, with one entry per level.
    input_width: int = 8
    stem_points: tuple[int, ...] = (512, 128)
    stem_widths: tuple[int, ...] = (64, 256)
    stem_heads: tuple[int, ...] = (1, 4)
    stem_blocks: tuple[int, ...] = (3, 3)
    stem_neighbors: int = 16

    # The two stages, with one entry per stage.
    width: int = 384
    heads: int = 6
    mlp_width: int = 768
    encoder_blocks: tuple[int, ...] = (4, 4)
    decoder_blocks: tuple[int, ...] = (4, 8)
    global_width: int = 1024
    position_hidden: int = 128
    geometry_width: int = 384
    geometry_neighbors: int = 12

    # Queries and their selection.
    sphere_points: int = 384
    sphere_radius: float = 0.8
    pseudo_queries: int = 384
    input_candidates: int = 256
    queries: int = 512
    ranking_widths: tuple[int, ...] = (512, 128)
    gumbel_scale: float = 1.0
    learn_scores: bool = True  # False is the authors' form, in which the ranking networks get no gradient

    upsample: UpsampleConfig = UpsampleConfig(width=384, neighbors=8, query_hidden=384)  # noqa: RUF009

    # The paper's Table 7, and its PFS task.
    stages: Literal[1, 2] = 2  # with 1 there are no pseudo-queries, and the first encoder has the blocks of both
    selection: bool = True
    seed_source: Literal["sphere", "partial", "linear"] = "sphere"
    encoding: Literal["geometric", "knn", "coordinates"] = "geometric"
    guided: bool = False

    # Our additions, all off in the paper's network.
    proxy_width: int = 0  # of the features that guide upsampling; 0 for `width`
    edge_gain: float = 1.0  # multiplies the first EdgeConv's initial weights on offsets, which are small
    position_bands: int = 0  # octaves of Fourier features beside the coordinates
    seed_reach: float = 1.0  # how far a seed can lie from its place inside the sphere, along an axis
    fresh_candidates: bool = False  # stage II offers input points that stage I did not
    query_skip: bool = False  # the last decoder's queries start from their candidates' features
    assess: bool = False  # heads that assess the input and the output: see `Assessment`
    takes_box: bool = False  # the object's bounding box can be given as a hint
    refiner_width: int = 0  # of the patch network that corrects single points; 0 for none
    gauges_noise: bool = False  # the patch network also tells how far the whole scan is off
    takes_hints: bool = False  # the sensor, the ground, known space and distortion can be given as hints
    takes_marks: bool = False  # is told where the scan shows a thin wall, and whether it is a sheet
    surface_width: int = 0  # of the surface stage's finest grid; 0 for none
    surface_blocks: int = 4  # of the transformer on its coarsest grid
    surface_mlp_ratio: int = 3  # the width of that transformer's MLPs, over its own
    echo_width: int = 0  # of its network that judges the scan's mirror images; 0 to use none
    finds_footing: bool = False  # with a ground, the surface stage is told what lies beneath the lowest points
    gauges_volume: bool = False  # the surface stage also tells how far its volume may be off
    straightener_width: int = 0  # of the network that undoes distortion; 0 for none

    @property
    def capabilities(self) -> Capabilities:
        parts = self.refiner_width > 0, self.surface_width > 0
        return Capabilities(
            self.guided,
            self.takes_box,
            self.takes_hints,
            self.takes_marks,
            self.assess,
            *parts,
            self.straightener_width > 0,
        )

    def check(self) -> None:
        optional = {"stem_blocks", "gumbel_scale", "proxy_width", "position_bands", "refiner_width", "surface_width"}
        require_positive(self, optional | {"input_candidates", "echo_width", "straightener_width"})
        require(self.straightener_width % 2 == 0, "setting 'straightener_width' must be even")
        require(
            self.assess or not self.surface_width, "setting 'surface_width' needs 'assess', for the expected errors"
        )
        require(self.surface_width != 1, "setting 'surface_width' must be 0, or 2 or more")
        require_same_length(self, "stem_points", "stem_widths", "stem_heads", "stem_blocks")
        require(
            len(self.encoder_blocks) == len(self.decoder_blocks) == 2,
            "settings encoder_blocks and decoder_blocks need two entries each",
        )
        for width in self.stem_widths:
            require(width % (2 * GROUPS) == 0, f"setting 'stem_widths' takes multiples of {2 * GROUPS}, not {width}")
        for width, heads in zip((self.width, *self.stem_widths), (self.heads, *self.stem_heads), strict=True):
            require(width % heads == 0, f"a width of {width} cannot be split into {heads} heads")
        require(self.geometry_width % 2 == 0, f"setting 'geometry_width' must be even, not {self.geometry_width}")
        require(self.geometry_neighbors > 1, "setting 'geometry_neighbors' must be 2 or more")
        candidates = self.stem_points[-1] + self.sphere_points
        if self.stages == 2:
            _require_enough(candidates, "pseudo_queries", self.pseudo_queries)
            candidates = self.pseudo_queries
        _require_enough(candidates + self.input_candidates, "queries", self.queries)
        self.upsample.check()


def _require_enough(candidates: int, name: str, count: int) -> None:
    require(count <= candidates, f"setting '{name}' asks for {count} of only {candidates} candidates")
