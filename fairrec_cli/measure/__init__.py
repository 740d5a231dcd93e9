"""What lists really deliver, and to whom. `evaluate` and `rank` both report by this code.

A `Population` says who and what there is. `add_up` turns what was shown into `Totals`, and `measure` turns those
into a `ListMetrics`.
"""
