"""FORWARD"""

from .values import MISSING_MARKERS as MISSING_MARKERS
from .values import looks_like_number as looks_like_number
