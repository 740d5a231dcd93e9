"""FORWARD"""

from .methods import grid as grid
