"""Folds and grids, ranking trials, what lists deliver, and the records of all three."""
