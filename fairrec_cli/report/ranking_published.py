"""FORWARD"""

from .papers import ranking_comparisons as published_rows

__all__ = ["published_rows"]
