"""Ratings and ids, their sources, tables in and out, and the workspace."""
