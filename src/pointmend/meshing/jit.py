"""How this package's kernels, which allocate, are compiled."""

from typing import Any

import numba

compiled: Any = numba.njit(cache=True, nogil=True)
