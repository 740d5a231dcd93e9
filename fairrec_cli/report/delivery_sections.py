"""FORWARD"""

from .evaluations import print_evaluation as print_summary

__all__ = ["print_summary"]
