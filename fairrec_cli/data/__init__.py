"""Ids, attributes, groups and tasks, and how they and the records are stored."""
