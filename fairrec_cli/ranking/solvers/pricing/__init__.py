"""Block ascent for every welfare, by prices: users answer the units' prices, and prices answer the units' totals."""
