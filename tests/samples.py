"""Invented data, and plain statements of what the fast code must compute."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from fairrec_cli.rating.events import Events

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
COMMAND = [sys.executable, "-m", "fairrec_cli"]
AWKWARD_NAMES = ["<script>alert(1)</script>", "$a_b$ 5%", "a|b [bold]c", "=1+1", "寿司の年齢", "_x\\y{z}#&^~"]


def ratings_frame(users=60, items=40, each=15, seed=0):
    """Users have a gender and an age, items a genre, and events a device."""
    random = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), each)
    item = np.concatenate([random.permutation(items)[:each] for _ in range(users)])
    score = 3.4 - 0.8 * (user % 2) + random.normal(0, 0.4, users)[user] + random.normal(0, 0.5, items)[item]
    return pd.DataFrame(
        {
            "user": [f"u{number}" for number in user],
            "item": [f"i{number}" for number in item],
            "rating": (2 * (score + random.normal(0, 0.5, len(user)))).round().clip(2, 10) / 2,
            "gender": np.where(user % 2, "F", "M"),
            "age": 18 + user % 50,
            "genre": np.array(["drama", "comedy", "horror"])[item % 3],
            "device": random.choice(["phone", "desk"], len(user)),
        }
    )


def scores_frame(seed=0):
    frame = ratings_frame(seed=seed)
    return frame.assign(score=(frame.rating + np.random.default_rng(seed).normal(0, 0.3, len(frame))).round(5))


def random_events(groups=2, users=120, items=40, seed=0):
    """Every user rates every item. Groups of users differ in mean and in spread."""
    random = np.random.default_rng(seed)
    user, item = np.divmod(random.permutation(users * items).astype(np.int32), items)
    group = (user % (groups + 1) % groups).astype(np.uint8)
    signal = random.normal(0, 0.4, users)[user] + random.normal(0, 0.4, items)[item]
    rating = (3 + 0.4 * group + signal * (1 + 0.4 * group) + random.normal(0, 0.3, len(user))).clip(1, 5)
    return Events(user, item, group, rating, users, items, groups)


def read_text_table(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


def write_zip(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return Path(path)


def movielens_files():
    movies = ["1::Part 2: Café (Le Café) (1995)::Drama", '2::"Old" Tale (2001) (1990)::Comedy', "3::Newer (1991)::War"]
    users = ["1::F::1::10::00001", "2::M::56::16::00002", "3::M::25::10::00003-0001"]
    ratings = [f"{user}::{movie}::{1 + (user * movie) % 5}::0" for user in (1, 2, 3) for movie in (1, 2, 3)]
    files = {"movies.dat": movies, "users.dat": users, "ratings.dat": ratings}
    return {f"ml-1m/{name}": "\n".join([*lines, ""]).encode("latin-1") for name, lines in files.items()}


def larger_movielens_files():
    """The sample ratings, in MovieLens 1M's layout."""
    rows = ratings_frame()
    files = {
        "movies.dat": [f"{item}::Film ({1971 + int(item[1:])})::Drama" for item in rows.item.unique()],
        "users.dat": {f"{row.user}::{row.gender}::{row.age}::1::0": None for row in rows.itertuples()},
        "ratings.dat": [f"{row.user}::{row.item}::{int(row.rating)}::0" for row in rows.itertuples()],
    }
    return {f"ml-1m/{name}": "\n".join([*lines, ""]) for name, lines in files.items()}


def run_process(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=240, check=False, **options)


def figures(record):
    """A record without what depends on the clock or on how it was asked for."""
    if isinstance(record, list):
        return [figures(item) for item in record]
    if isinstance(record, dict):
        return {key: figures(value) for key, value in record.items() if key not in ("seconds", "command", "notices")}
    return record


def write_example_files():
    """Write the files that the manual and `--help` speak of."""
    ratings, scores = ratings_frame(), scores_frame()
    ratings.drop(columns="age").to_csv("ratings.csv", index=False)
    ratings[["user", "age", "gender"]].drop_duplicates().to_csv("users.csv", index=False)
    ratings[["user", "item"]].to_csv("pairs.csv", index=False)
    ratings[["user"]][::9].rename_axis("time").to_csv("visits.csv")
    scores.to_csv("scores.csv", index=False)
    scores_frame(seed=1).to_csv("today.csv", index=False)
    relevance = ratings[["user", "item"]].assign(relevance=ratings.rating / 5)
    relevance.to_csv("relevance.csv", index=False)
    served = relevance.assign(position=relevance.groupby("user").relevance.rank("first", ascending=False).astype(int))
    served.query("position <= 10")[["user", "position", "item"]].to_csv("served.csv", index=False)
    log = served.assign(arm=np.where(served.user < "u4", "control", "fair"), click=(served.relevance > 0.7) * 1)
    log.drop(columns="relevance").to_csv("log.csv", index=False)
    items = ratings[["item"]].drop_duplicates()
    items.assign(seller=np.where(items.index % 4, "large", "small"), shop=items.index % 7).to_csv(
        "items.csv", index=False
    )
    Path("rules.toml").write_text('[[each_list]]\nper = "shop"\nat_most = 6\n')
    liked = ratings.loc[ratings.rating >= 3.5, ["user", "item"]]
    for start, name in enumerate(["clicks.csv", "earlier-clicks.csv"]):
        liked[start::2].to_csv(name, index=False)
    shutil.copy("clicks.csv", "later-clicks.csv")
    ratings.loc[ratings.rating <= 1.5, ["user", "item"]].to_csv("seen.csv", index=False)
