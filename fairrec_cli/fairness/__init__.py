"""What works on any scores: distances between groups, the audit and its permutation test, and maps that adjust."""
