"""From any recommender's output, with its ids, to the market that the solvers see."""
