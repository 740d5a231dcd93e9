"""FORWARD"""

from .attributes import lacking_groups as lacking_groups
from .attributes import read_features as read_features
from .groups import Feature as Feature
