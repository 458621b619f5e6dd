"""Named PQDT configurations."""

from dataclasses import replace
from typing import Any

from pointmend.learn.networks.layers.upsample_config import UpsampleConfig
from pointmend.learn.networks.pqdt.config import PQDTConfig

# The size that trains on a CPU.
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

SOLID = replace(
    COMPACT,
    mlp_width=512,
    encoder_blocks=(6, 1),
    decoder_blocks=(4, 3),
    assess=True,
    takes_box=True,
    refiner_width=32,
    gauges_noise=True,
    takes_hints=True,
    takes_marks=True,
    surface_width=16,
    surface_blocks=8,
    surface_mlp_ratio=6,
    echo_width=32,
    finds_footing=True,
    gauges_volume=True,
    gumbel_scale=0.2,
)

# The paper's Table 7, as changes to any PQDT.
ABLATIONS: dict[str, dict[str, Any]] = {
    "a": {"stages": 1, "selection": False, "seed_source": "linear", "encoding": "coordinates"},
    "b": {"stages": 1, "selection": False},
    "c": {"selection": False},
    "d": {"seed_source": "linear"},
    "e": {"seed_source": "partial"},
    "f": {"encoding": "coordinates"},
    "g": {"encoding": "knn"},
}

PRESETS = {
    "pqdt": PQDTConfig(),
    "pqdt-guided": PQDTConfig(guided=True),
    **{f"pqdt-{letter}": PQDTConfig(**changes) for letter, changes in ABLATIONS.items()},
    "pqdt-compact": COMPACT,
    "pqdt-compact-guided": replace(COMPACT, guided=True),
    "pqdt-solid": SOLID,
}

DESCRIPTIONS = {
    "pqdt": "PQDT at the authors' size",
    "pqdt-guided": "pqdt with a guidance cloud, for the PFS task",
    "pqdt-a": "Table 7: one stage, no selection, linear seeds, coordinates only",
    "pqdt-b": "Table 7: one stage, no selection",
    "pqdt-c": "Table 7: no selection",
    "pqdt-d": "Table 7: linear seeds",
    "pqdt-e": "Table 7: seeds decoded from the input's points",
    "pqdt-f": "Table 7: coordinates only, no geometric embedding",
    "pqdt-g": "Table 7: neighbours' features, no geometric embedding",
    "pqdt-compact": "PQDT at a size that trains on a CPU",
    "pqdt-compact-guided": "pqdt-compact with a guidance cloud",
    "pqdt-solid": "A deeper pqdt-compact with assessment heads, hints and the surface stage, as shipped",
}
