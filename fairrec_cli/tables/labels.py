"""FORWARD"""

from .values import group_key as group_key
from .values import require_groups as require_groups
