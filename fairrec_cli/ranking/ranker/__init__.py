"""Fair lists one request at a time, from a solution's prices. Only `request_tables` needs a library heavier than NumPy.

`fit` holds what the solver found, `state` all that changes afterwards, and `file` stores both. For each request,
`request` checks the scores, `catalogue` finds each candidate's unit, `prices` prices those units, `serving` picks the
list, and `books` counts it. The public `Ranker`, in `api/rerank.py`, takes these steps under one lock.
"""
