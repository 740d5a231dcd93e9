"""FORWARD"""

from .render import print_tables as print_tables
