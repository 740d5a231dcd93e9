"""The two papers: their published figures, their markets, and their experiments."""
