"""Fair lists one request at a time, from a solution's prices.

- What there is: `fit` holds what the solver found, `state` all that changes afterwards, and `file` stores both.
  `catalogue` has the items as they stand, `listings` makes its new entries, and `index` finds them by id.
- Making a list: `request` checks the scores, `pinning` places the pins, `prices` and `pacing` price the candidates,
  and `choosing` picks among them. `wanted` asks for more candidates.
- Counting it: `counting` adds it to `rates` and `books`, and `budget` steers the price of utility. Until it is shown,
  it may wait in `uncounted`. `report` and `price_table` read the result.

`serving` takes these steps in order, and the public `Ranker`, in `api/rerank.py`, calls it under one lock.
`request_tables` and `excluding` feed it from files.
"""
