"""Named PQDT configurations."""

from pointmend.models.pqdt.compact import COMPACT, RESTORER
from pointmend.models.pqdt.config import PQDTConfig

PRESETS = {"pqdt": PQDTConfig(), "pqdt-compact": COMPACT, "pqdt-restorer": RESTORER}
