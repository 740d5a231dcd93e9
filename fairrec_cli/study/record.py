"""One setting of a method, and the record of running it with one seed."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, NamedTuple, Protocol, TypeVar

import pyarrow as pa

from ..data.records import Experiment, Params, Record
from ..data.workspace import Workspace
from ..measure.paired import Resampled
from ..runtime.hashing import fingerprint
from .plug_ins import PlugIn

How = TypeVar("How")
AnyHow = TypeVar("AnyHow", contravariant=True)

Figures = dict[str, int | float | None]


@dataclass(frozen=True)
class MethodSetting(Generic[How]):
    """A method at one point of its grid."""

    name: str
    use: str
    knobs: Params
    """With the defaults of a built-in method filled in."""
    how: How

    @property
    def params(self) -> str:
        """The knobs, as JSON."""
        return json.dumps(self.knobs, ensure_ascii=False, default=str)

    @property
    def written_knobs(self) -> str:
        return ", ".join(f"{knob}={value}".removesuffix(".0") for knob, value in self.knobs.items())

    @property
    def label(self) -> str:
        return f"{self.name} ({self.written_knobs})" if self.knobs else self.name


class StudyTerms(NamedTuple):
    """The keys of the figures that a study goes by, and the conditions under which they hold."""

    cost: str
    fairness: str
    """Less is fairer."""
    beside: tuple[str, ...]
    """Those that are shown and not tested, such as how low the figure of fairness could be."""
    quality: str | None
    conditions: str

    @property
    def compared(self) -> list[str]:
        """Those that are tested."""
        return [key for key in (self.cost, self.quality, self.fairness) if key]

    @property
    def shown(self) -> list[str]:
        """Those of the table."""
        return [*self.compared, *self.beside]


class Measured(NamedTuple):
    """What came of one run."""

    figures: Figures
    resampled: dict[str, Resampled]
    """Those of the figures that methods are compared by."""
    lists: pa.Table | None = None


class StudyData(Protocol[AnyHow]):
    """One seed's market or folds, on which methods are run. It goes to each worker once."""

    @property
    def name(self) -> str: ...

    @property
    def seed(self) -> int: ...

    @property
    def fingerprint(self) -> str:
        """A digest of all that a method is given or is judged by."""

    @property
    def terms(self) -> StudyTerms: ...

    def run(self, how: AnyHow, knobs: Params) -> Measured:
        """Run a method, check what it gives, and measure that."""


@dataclass(frozen=True, kw_only=True)
class StudyRun(Record):
    """A finished run, as it is kept so that a study can go on from where it stopped."""

    figures: Figures
    resampled: dict[str, Resampled] = field(default_factory=dict)


def experiment_of(data: StudyData[How], setting: MethodSetting[How]) -> Experiment:
    """Describe a run. Other data, other knobs or other code make it another."""
    code = setting.how.fingerprint if isinstance(setting.how, PlugIn) else setting.use
    digest = fingerprint(data.fingerprint, setting.params, code)
    return Experiment(kind="study", task=data.name, method=setting.name, params={}, seed=data.seed, fingerprint=digest)


class StudyFolder(Workspace):
    """Where a study's output goes. Its runs are kept apart from the records of any workspace in the same folder."""

    @property
    def results(self) -> Path:
        return self.root / "runs"

    def lists_path(self, experiment: Experiment) -> Path:
        return self.root / "lists" / f"{experiment.key}.parquet"
