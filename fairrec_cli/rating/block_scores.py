"""A model's predictions for a block of users and many items at once, as ranking needs them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np

from ..data.groups import Owner, example_rows
from ..fairness.transforms import ScoreMap
from ..runtime.arrays import Categorical, Floats, Ints
from .model import FittedModel
from .sgd import score_grid


@dataclass(frozen=True)
class _Term:
    """One group's part in the predictions for some items."""

    weight: float
    user_table: int
    """Which of the scorer's tables of users it reads."""
    item_columns: Floats
    """Its table of those items, transposed."""
    mean: float
    unit: float
    score_map: ScoreMap | None


@dataclass(frozen=True)
class _Cell:
    """The users with the same features, against the items with the same features."""

    user_class: int | None
    """None stands for all users."""
    items: Ints | None
    """Its columns of the block. None stands for all."""
    terms: tuple[_Term, ...]


@dataclass(frozen=True)
class BlockScorer:
    """Predicts, without clipping, for some of a model's users and items. It holds only what those need."""

    items: int
    user_class: Ints
    user_tables: tuple[Floats, ...]
    cells: tuple[_Cell, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_class), self.items

    def take(self, users: Ints) -> "BlockScorer":
        """Return the scorer of these of its users, in this order."""
        tables = tuple(table.take(users, axis=0) for table in self.user_tables)
        return replace(self, user_class=self.user_class[users], user_tables=tables)

    def scores(self) -> Floats:
        """Return a new array of users × items. Call it on a few users."""
        if len(self.cells) == 1:
            return self._score(self.cells[0], slice(None))
        scores = np.empty(self.shape)
        for cell in self.cells:
            if cell.user_class is None:
                scores[:, cell.items] = self._score(cell, slice(None))
            else:
                users = np.flatnonzero(self.user_class == cell.user_class)
                scores[users if cell.items is None else np.ix_(users, cell.items)] = self._score(cell, users)
        return scores

    def _score(self, cell: _Cell, users: Ints | slice) -> Floats:
        def predicted(term: _Term) -> Floats:
            scores = score_grid(self.user_tables[term.user_table][users], term.item_columns, term.mean, term.unit)
            return term.score_map(scores) if term.score_map else scores

        if len(cell.terms) == 1:
            return predicted(cell.terms[0])
        return np.asarray(sum(term.weight * predicted(term) for term in cell.terms))


def block_scorer(model: FittedModel, items: Ints) -> BlockScorer:
    """Return the scorer of all users for some items. No feature of the model may belong to the event."""
    models, maps, membership = model.predictor.models, model.predictor.maps, model.membership
    users = np.arange(len(model.user_ids))
    user_class, item_class = _classes(model, "user", users), _classes(model, "item", items)

    @cache
    def item_columns(table: int, index: int) -> Floats:
        return np.ascontiguousarray(models[table].items[items[item_class.codes == index]].T)

    def term(group: int, weight: float, index: int) -> _Term:
        table = group if len(models) > 1 else 0
        factors, score_map = models[table], maps[group] if maps else None
        return _Term(weight, table, item_columns(table, index), factors.mean, factors.unit, score_map)

    def cells() -> Iterator[_Cell]:
        examples = product(enumerate(example_rows(user_class)), enumerate(items[example_rows(item_class)]))
        for (row, user), (column, item) in examples:
            values = [
                int(stored[user if feature.owner == "user" else item])
                for feature, stored in zip(membership.features, membership.member_values, strict=True)
            ]
            mixture = membership.mixture(values) if _tells_groups_apart(model) else {0: 1.0}
            yield _Cell(
                row if len(user_class.names) > 1 else None,
                np.flatnonzero(item_class.codes == column) if len(item_class.names) > 1 else None,
                tuple(term(group, weight, column) for group, weight in mixture.items()),
            )

    return BlockScorer(len(items), user_class.codes, tuple(factors.users for factors in models), tuple(cells()))


def _tells_groups_apart(model: FittedModel) -> bool:
    return len(model.predictor.models) > 1 or bool(model.predictor.maps)


def _classes(model: FittedModel, owner: Owner, members: Ints) -> Categorical:
    """Sort some users, or some items, into classes whose members the model treats alike."""
    own = model.membership.groups_of(owner)
    if own is None or not _tells_groups_apart(model):
        return Categorical(np.zeros(len(members), np.int16), ["all"])
    return own.take(members)
