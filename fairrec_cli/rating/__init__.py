"""Ratings that are independent of a sensitive feature. Arrays in, values out."""
