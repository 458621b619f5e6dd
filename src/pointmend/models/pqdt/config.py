"""Every size and choice of a PQDT. The defaults are the authors' configuration."""

from dataclasses import dataclass

from pointmend.layers.upsample import UpsampleConfig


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
    pseudo_queries: int = 384
    input_candidates: int = 256
    queries: int = 512
    ranking_widths: tuple[int, ...] = (512, 128)
    gumbel_scale: float = 1.0
    learn_scores: bool = True  # False is the authors' form, in which the ranking networks get no gradient

    upsample: UpsampleConfig = UpsampleConfig(width=384, neighbors=8, query_hidden=384)  # noqa: RUF009

    # Our additions, all off in the paper's network.
    proxy_width: int = 0  # of the features that guide upsampling; 0 for `width`
    edge_gain: float = 1.0  # multiplies the first EdgeConv's initial weights on offsets, which are small beside positions
    position_bands: int = 0  # octaves of Fourier features beside the coordinates
    seed_reach: float = 1.0  # how far a seed can lie from its place inside the sphere, along an axis
    fresh_candidates: bool = False  # stage II offers input points that stage I did not
    query_skip: bool = False  # the last decoder's queries start from their candidates' features
    assess: bool = False  # heads that judge the input and the output: see `Assessment`
    takes_box: bool = False  # the object's bounding box can be given as a hint
    refiner_width: int = 0  # of the patch network that corrects single points; 0 for none
