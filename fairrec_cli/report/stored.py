"""FORWARD"""

from .report import KINDS as KINDS
from .report import read_records as read_records
