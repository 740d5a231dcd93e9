"""FORWARD"""

from .rankings import by_market as ranking_studies

__all__ = ["ranking_studies"]
