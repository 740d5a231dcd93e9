"""Plain NumPy for the step that several kernels share."""

import numpy as np
from scipy.optimize import isotonic_regression

CURVE = 1 / np.arange(1.0, 4)


def padded(curve, size):
    return np.append(curve, np.zeros(size))[:size]


def projected(levels, curve):
    """The exposures that minimise `Σ (levels + E)²`, for levels in any order."""
    order, exposure = np.argsort(levels), np.empty(len(levels))
    exposure[order] = isotonic_regression(levels[order] + padded(curve, len(levels))).x - levels[order]
    return exposure
