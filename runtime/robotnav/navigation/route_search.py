"""A* over a grid of costs, a whole wavefront at a time, in slices of bounded work."""

from collections.abc import Generator

import numpy as np
from numpy.typing import NDArray

from robotnav.geometry import Floats

_KING = ((0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1))
_KNIGHT = ((1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2))
MOVES = _KING + _KNIGHT
"""(rows, columns). With the knight's moves a grid route is at most 3 % longer than the straight one."""
