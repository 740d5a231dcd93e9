"""FORWARD"""

from .groups import Owner as Owner
