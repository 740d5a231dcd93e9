"""FORWARD"""

from .books import GroupReport as GroupReport
from .books import StreamReport as StreamReport
