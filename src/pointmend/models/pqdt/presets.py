"""Named PQDT configurations."""

from dataclasses import replace
from typing import Any

from pointmend.models.pqdt.compact import COMPACT, RESTORER, SOLID
from pointmend.models.pqdt.config import PQDTConfig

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
    "pqdt-restorer": RESTORER,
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
    "pqdt-restorer": "pqdt-compact with the heads that `restore` uses",
    "pqdt-solid": "pqdt-restorer with every hint and the surface stage",
}
