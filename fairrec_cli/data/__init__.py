"""Ids, groups, tasks, the data sets and the workspace."""
