"""What came of a study: its runs, gathered over the seeds, with each method tested against the chosen one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

from ..measure.paired import Difference, Resampled, correct_together, paired_test
from ..runtime.errors import FairrecError
from ..runtime.notices import Notice
from ..runtime.words import series
from .file import StudyFile
from .frontier import Frontier
from .record import MethodSetting, StudyRun, StudyTerms
from .running import Attempt


@dataclass(frozen=True, eq=False)
class SettingRuns:
    """A setting that finished with every seed."""

    setting: MethodSetting[Any]
    runs: list[StudyRun]

    def values(self, key: str) -> list[float]:
        """Return a figure for each seed."""
        return [value for run in self.runs if (value := run.figures[key]) is not None]

    def resampled(self, key: str) -> list[Resampled]:
        return [run.resampled[key] for run in self.runs]

    def mean(self, key: str) -> float:
        return fmean(self.values(key))


@dataclass(frozen=True)
class StudyResults:
    """Every attempt of a study, and what follows from them."""

    file: StudyFile
    terms: StudyTerms
    attempts: list[Attempt]
    frontiers: list[Frontier]
    """For lists, each seed's."""
    input_notices: list[Notice]

    @cached_property
    def rows(self) -> list[SettingRuns]:
        """A setting that failed with any seed is left out, as a mean over the others might flatter it."""
        runs: dict[int, list[StudyRun]] = defaultdict(list)
        for attempt in self.attempts:
            runs[id(attempt.setting)] += [attempt.record] if attempt.record else []
        settings = {id(attempt.setting): attempt.setting for attempt in self.attempts}
        return [SettingRuns(one, runs[key]) for key, one in settings.items() if len(runs[key]) == len(self.file.seeds)]

    @cached_property
    def partners(self) -> dict[SettingRuns, SettingRuns]:
        """For each row of another method, the setting of `against` that is nearest to it in cost."""
        own, cost = [row for row in self.rows if row.setting.name == self.file.against], self.terms.cost
        return {
            row: min(own, key=lambda partner: abs(partner.mean(cost) - row.mean(cost)))
            for row in self.rows
            if own and row not in own
        }

    @cached_property
    def tests(self) -> dict[tuple[SettingRuns, str], Difference]:
        """The test of each such row's figures, by the row and the figure's key."""
        differences = {
            (row, key): paired_test(row.resampled(key), partner.resampled(key), self.terms.has_new_users)
            for row, partner in self.partners.items()
            for key in self.terms.compared
        }
        return correct_together(differences)

    @property
    def failures(self) -> list[str]:
        """A sentence for each method that failed, about its first failure."""
        sentences = []
        for method in self.file.methods:
            own = [attempt for attempt in self.attempts if attempt.setting.name == method.name]
            if failed := [attempt for attempt in own if attempt.failure is not None]:
                first = failed[0]
                when = " and ".join(filter(None, [first.setting.written_knobs, f"seed {first.seed}"]))
                count = f"in {len(failed):,} of its {len(own):,} runs, first " if len(own) > 1 else ""
                sentences.append(f"The method {method.name!r} failed {count}with {when}: {first.failure}")
        return sentences

    @property
    def notes_on_equal_figures(self) -> list[str]:
        """A sentence for each method with settings that give the very same figures, as a misspelt knob does."""
        alike: dict[tuple[str, str], list[str]] = defaultdict(list)
        for row in self.rows:
            alike[row.setting.name, repr([run.figures for run in row.runs])].append(f"({row.setting.written_knobs})")
        return [f"{name} gives the same figures at {series(own, 4)}." for (name, _), own in alike.items() if own[1:]]

    def require_no_failure(self) -> None:
        if self.failures:
            rest = "All other results are written." if any(one.record for one in self.attempts) else "No run finished."
            raise FairrecError("\n".join([*self.failures, rest]))

    @property
    def method_notices(self) -> list[Notice]:
        """The notices of the runs, one of each kind, under the names of the methods unless all have it."""
        by_code: dict[str, dict[str, Notice]] = defaultdict(dict)
        for row in self.rows:
            for notice in (notice for run in row.runs for notice in run.notices):
                by_code[notice.code].setdefault(row.setting.label, notice)
        return [_under_labels(list(given.values()), list(given), len(self.rows)) for given in by_code.values()]


def _under_labels(given: Sequence[Notice], labels: Sequence[str], rows: int) -> Notice:
    if len(labels) == rows > 1 and len(set(given)) == 1:
        return given[0]
    others = f" Likewise {series(labels[1:], 3)}." if labels[1:] else ""
    return replace(given[0], text=f"{labels[0]}: {given[0].text}{others}")
