"""Lists that are fair to items.

A recommender's output is read as `Scores`. With all else that is known of its users and items, those make a `Market`.
A `Problem` says what is asked of it. Its users are placed on the workers once, as `Shards`, on which a solver leaves
a policy. A `RankRun` measures each policy, and makes its record.
"""
