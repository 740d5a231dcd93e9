"""FORWARD"""

from .rankings import print_ranking as print_summary

__all__ = ["print_summary"]
