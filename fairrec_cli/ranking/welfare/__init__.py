"""The measures of fairness that a ranking can maximise.

Each is a file here that defines `WELFARE`, and goes by that file's name: `worst_off.py` is `worst-off`. So a new one
needs no other change. `_base.py` says what it must provide.

Scale its value to run over about 1 on a catalogue of any size, as the solver stops at an absolute gap.
`tests/ranking/test_welfare_contract.py` checks that, and that its methods agree, without which no bound is proven.
"""

from importlib import import_module
from pkgutil import iter_modules

from ._base import Welfare, unit_weights

WELFARES: dict[str, Welfare] = {
    module.name.replace("_", "-"): import_module(f".{module.name}", __name__).WELFARE
    for module in iter_modules(__path__)
    if not module.name.startswith("_")
}

__all__ = ["WELFARES", "Welfare", "unit_weights"]
