"""The measures of fairness that a ranking can maximise. To add one, subclass `Welfare` and list it here."""

from .base import Welfare
from .gini import Gini
from .independence import Independence
from .nash import Nash, unit_weights
from .worst_off import WorstOff

WELFARES: dict[str, Welfare] = {
    "nash": Nash(counts_impact=True),
    "nash-exposure": Nash(),
    "gini": Gini(),
    "worst-off": WorstOff(),
    "independence": Independence(),
}

__all__ = ["WELFARES", "Welfare", "unit_weights"]
