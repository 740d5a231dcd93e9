"""What works on any scores: distances between groups, the audit, resampling and transforms."""
