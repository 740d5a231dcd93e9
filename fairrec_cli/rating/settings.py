"""FORWARD"""

from .methods import TrainingSettings as TrainingSettings
