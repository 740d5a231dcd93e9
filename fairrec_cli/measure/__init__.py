"""What lists deliver, and to whom. `evaluate`, `rank` and the ranker all report by this code.

A `Population` says who and what there is, and `Impressions` what was shown. `add_up` turns those into `Totals`, from
which the table in `metrics` works out every figure.
"""
