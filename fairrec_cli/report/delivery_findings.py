"""FORWARD"""

from .list_findings import findings as findings
