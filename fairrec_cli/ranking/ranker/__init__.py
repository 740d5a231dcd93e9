"""Fair lists one request at a time, from a solution's prices. Only `requests` needs more than NumPy.

`fit` holds what the solver found, and `state` all that changes afterwards. `server` ranks a request: `catalogue`
finds each candidate's unit, `memory` knows what those units have had, `pricing` turns that into prices, `steering`
sets the price of utility, `choosing` picks the list, `counts` keeps the books, and `cautions` warns.
"""
