"""The PQDT sizes that train on a CPU, and the shipped model's."""

from dataclasses import replace

from pointmend.layers.upsample import UpsampleConfig
from pointmend.models.pqdt.config import PQDTConfig

COMPACT = PQDTConfig(
    stem_points=(144, 64),
    stem_widths=(32, 64),
    stem_heads=(1, 1),
    stem_blocks=(0, 0),
    stem_neighbors=8,
    width=96,
    heads=3,
    mlp_width=192,
    encoder_blocks=(5, 1),
    decoder_blocks=(3, 2),
    global_width=64,
    position_hidden=64,
    geometry_width=8,
    geometry_neighbors=5,
    sphere_points=72,
    pseudo_queries=112,
    input_candidates=16,
    queries=120,
    ranking_widths=(32,),
    upsample=UpsampleConfig(
        rates=(3, 3),
        width=24,
        neighbors=5,
        attention_width=16,
        attention_hidden=32,
        point_width=16,
        query_hidden=48,
        offset_hidden=24,
        refine=False,
        offset_limits=(0.4, 0.15),
    ),
    proxy_width=48,
    edge_gain=6.0,
    position_bands=4,
    seed_reach=2.0,
    fresh_candidates=True,
    query_skip=True,
)

RESTORER = replace(COMPACT, assess=True, takes_box=True, refiner_width=32)
SOLID = replace(RESTORER, takes_hints=True, surface_width=16)
