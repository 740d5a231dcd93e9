"""FORWARD"""

from .list_tables import stream_table as stream_table
