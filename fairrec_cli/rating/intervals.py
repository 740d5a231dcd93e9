"""FORWARD"""

from .record import normal_interval as normal_interval
