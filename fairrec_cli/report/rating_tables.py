"""FORWARD"""

from .ratings import run_tables as run_tables
