"""A plug-in: users come in turn, and a provider's scores shrink as its exposure grows."""

import pandas as pd


def rerank(scores, items, positions, strength=0.3):
    provider = scores["item"].map(items.set_index("item")["provider"])
    shown, lists = pd.Series(0, items["provider"].unique()), []
    for _, rows in scores.assign(provider=provider).groupby("user", sort=False):
        gain = rows["score"] / (1 + shown[rows["provider"]].to_numpy()) ** strength
        best = rows.loc[gain.nlargest(positions).index]
        shown = shown.add(best["provider"].value_counts(), fill_value=0)
        lists.append(best.assign(position=range(1, len(best) + 1)))
    return pd.concat(lists)
