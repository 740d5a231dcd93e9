"""Whole jobs: cross-validation, ranking trials, saved models, audits, and their records."""
