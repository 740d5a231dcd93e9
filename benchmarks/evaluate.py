"""`evaluate` on generated lists, against ir_measures and pytrec_eval on the same TREC files, and at a million users."""

import io
import json
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np

from .measure import Row, fairrec, in_turns, isolated, ratio, timed

TINY, SMALL, LARGE = 1000, 100_000, 1_000_000
POSITIONS, HELD_OUT = 10, 5
ITEMS, PROVIDERS = 20_000, 2000
FEW_USERS, MANY_GROUPS = 10_000, 100

FAIRNESS = "--item-attributes items-{0}.csv --provider seller --sensitive tier"
GROUPS = " --user-attributes users-{0}.csv --sensitive gender"
ON_TREC = "evaluate run-{0}.trec --held-out held-out-{0}.qrels " + FAIRNESS
ON_CSV = "evaluate lists-{0}.csv --held-out held-out-{0}.csv " + FAIRNESS


def suite(data: Path) -> Iterator[Row]:
    isolated(write_files, TINY, TINY, TINY)
    isolated(write_files, SMALL, ITEMS, PROVIDERS)
    yield from against_peers()
    yield from more_users()
    yield from more_of_everything()


def many_groups_suite(data: Path) -> Iterator[Row]:
    """Processor time is taken, as it depends least on what else the machine does."""
    isolated(write_files, TINY, TINY, TINY)
    times = []
    for users in FEW_USERS, 10 * FEW_USERS:
        isolated(write_files, users, users // 5, users // 50, MANY_GROUPS)
        times.append(isolated(command, ON_CSV + GROUPS, users, True)[0])
    measure = "`evaluate` with 100 groups: processor time for 100,000 users and 20,000 items over a tenth of each"
    yield ratio(measure, times[1], times[0], most=13)


def against_peers() -> Iterator[Row]:
    """All have loaded their libraries before the clock starts."""
    peers = {"ir_measures": partial(isolated, with_ir_measures), "pytrec_eval": partial(isolated, with_pytrec_eval)}
    (seconds, figures), *theirs = in_turns(partial(isolated, command, ON_TREC, SMALL), *peers.values())
    for name, (peer_seconds, expected) in zip(peers, theirs, strict=True):
        assert np.allclose(figures, expected, rtol=0, atol=1e-9), (name, figures, expected)
        measure = f"100,000 users, TREC files to NDCG and recall: time of {name} over `evaluate` with providers"
        yield ratio(measure, peer_seconds, seconds, least=5)
    with_verdicts, _ = isolated(command, ON_TREC + GROUPS, SMALL)
    yield ratio("`evaluate` with user groups and both permutation verdicts, over without", with_verdicts, seconds)


def more_users() -> Iterator[Row]:
    """The catalogue stays the same."""
    isolated(write_files, LARGE, ITEMS, PROVIDERS)
    (small, _), (large, _) = in_turns(*(partial(isolated, command, ON_CSV, users) for users in (SMALL, LARGE)))
    yield ratio("`evaluate` on 20,000 items: time for a million users over 100,000", large, small, most=13)


def more_of_everything() -> Iterator[Row]:
    """There are as many items and providers as users. Whole commands are timed, once each."""
    for users in (SMALL, LARGE):
        isolated(write_files, users, users, users)
    small, large = (fairrec((ON_CSV + GROUPS).format(users)) for users in (SMALL, LARGE))
    assert large.output[0]["catalogue_providers"] == large.output[0]["users"] == LARGE
    measure = "`evaluate` with both verdicts: time for a million users, items and providers over 100,000 of each"
    yield ratio(measure, large.seconds, small.seconds, most=13)
    yield Row("Peak memory of that command for a million", large.gb, " GB", most=2)


def command(line: str, users: int, of_processor: bool = False) -> tuple[float, list[float]]:
    """Return the time of a command, after tiny files have made it load its libraries, with its NDCG and recall."""
    from fairrec_cli.cli.main import fairrec as program

    def run(size: int) -> list[float]:
        with redirect_stdout(io.StringIO()) as printed:
            program(f"{line.format(size)} --json --quiet --workspace .".split(), standalone_mode=False)
        (record,) = json.loads(printed.getvalue())
        return [record["ndcg"], record["recall"]]

    run(TINY)
    started = time.process_time()
    seconds, figures = timed(partial(run, users))
    return time.process_time() - started if of_processor else seconds, figures


def with_ir_measures() -> tuple[float, list[float]]:
    """Return the same of ir_measures, called as its own example does."""
    import ir_measures

    measures = [ir_measures.nDCG @ POSITIONS, ir_measures.R @ POSITIONS]

    def run(users: int) -> list[float]:
        truth = ir_measures.read_trec_qrels(f"held-out-{users}.qrels")
        means = ir_measures.calc_aggregate(measures, truth, ir_measures.read_trec_run(f"run-{users}.trec"))
        return [means[measure] for measure in measures]

    run(TINY)
    return timed(partial(run, SMALL))


def with_pytrec_eval() -> tuple[float, list[float]]:
    """Return the same of pytrec_eval, which ir_measures is built on, called as its own example does."""
    import pytrec_eval

    def run() -> list[float]:
        with Path(f"held-out-{SMALL}.qrels").open() as qrels, Path(f"run-{SMALL}.trec").open() as lists:
            truth, shown = pytrec_eval.parse_qrel(qrels), pytrec_eval.parse_run(lists)
        by_user = pytrec_eval.RelevanceEvaluator(truth, {"ndcg_cut.10", "recall.10"}).evaluate(shown)
        return [sum(scores[key] for scores in by_user.values()) / len(by_user) for key in ("ndcg_cut_10", "recall_10")]

    return timed(run)


def write_files(users: int, items: int, providers: int, groups: int = 2) -> None:
    """Ids are text, and users come in no order. A user's items lie at steps from a start that favours the first few."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    def ids(prefix: str, numbers: np.ndarray) -> pa.Array:
        return pc.binary_join_element_wise(prefix, pa.array(numbers.ravel()).cast(pa.string()), "")

    def write(name: str, columns: dict[str, object], trec: bool = False) -> None:
        options = pyarrow.csv.WriteOptions(
            include_header=not trec, delimiter=" " if trec else ",", quoting_style="none"
        )
        pyarrow.csv.write_csv(pa.table(columns), name.format(users), options)

    random = np.random.default_rng(0)
    order, start = random.permutation(users), (items * random.random((users, 1)) ** 3).astype(int)
    user, item = ids("u", order.repeat(POSITIONS)), ids("i", (start + 7 * np.arange(POSITIONS)) % items)
    position = np.tile(np.arange(1, POSITIONS + 1), users)
    write("lists-{}.csv", {"user": user, "position": position, "item": item})
    steps = random.integers(1, 12, (users, HELD_OUT)).cumsum(axis=1) - 1
    chooser, chosen = ids("u", order.repeat(HELD_OUT)), ids("i", (start + 7 * steps) % items)
    write("held-out-{}.csv", {"user": chooser, "item": chosen})
    every = np.arange(items)
    tier = pa.array(["head", "tail"]).take((every > items // 5).astype(int))
    write(
        "items-{}.csv",
        {"item": ids("i", every), "seller": ids("s", random.permutation(items) % providers), "tier": tier},
    )
    write("users-{}.csv", {"user": ids("u", order), "gender": ids("g", random.integers(groups, size=users))})
    if users <= SMALL:
        score = (1 - (position + random.random(len(user)) / 2) / 12).round(6)
        fixed = {text: pa.repeat(text, len(user)) for text in ("Q0", "mine")}
        run = {"user": user, "Q0": fixed["Q0"], "item": item, "rank": position, "score": score, "tag": fixed["mine"]}
        write("run-{}.trec", run, trec=True)
        ones = np.ones(len(chosen), int)
        write("held-out-{}.qrels", {"user": chooser, "round": ones - 1, "item": chosen, "grade": ones}, trec=True)
