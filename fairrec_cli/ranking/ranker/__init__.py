"""Fair lists one request at a time, from a solution's prices.

`fit` holds what the solver found, `state` all that changes afterwards, and `file` stores both. For each request,
`index` finds the candidates in the `catalogue`, `request` checks their scores, `prices` and `pacing` price them,
`choosing` picks the list, and `rates`, `budget` and `books` count it. `serving` takes these steps in order, and the
public `Ranker`, in `api/rerank.py`, calls it under one lock.
"""
