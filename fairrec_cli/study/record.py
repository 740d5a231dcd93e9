"""One setting of a method, and the record of running it with one seed."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeVar

import pyarrow as pa

from ..data.records import Experiment, Params, Record
from ..data.workspace import Workspace
from ..measure.paired import Resampled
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

    output: Literal["lists", "predictions"]
    """What a run gives."""
    cost: str
    fairness: str
    """Less is fairer."""
    untested: tuple[str, ...]
    """Those that are only shown, such as how low the figure of fairness could be."""
    quality: str | None
    conditions: str
    has_new_users: bool = False
    """Whether each seed draws users of its own."""

    @property
    def compared(self) -> list[str]:
        """Those that are tested."""
        return [key for key in (self.cost, self.quality, self.fairness) if key]

    @property
    def shown(self) -> list[str]:
        """Those of the table."""
        return [*self.compared, *self.untested]


class Measured(NamedTuple):
    """What came of one run."""

    figures: Figures
    resampled: dict[str, Resampled]
    """Those of the figures that methods are compared by."""
    output: pa.Table
    """The lists or the predictions, from which anyone can work out the figures again."""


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
    imported: dict[str, str] = field(default_factory=dict)
    """As a plug-in has them."""


def experiment_of(data: StudyData[How], setting: MethodSetting[How]) -> Experiment:
    """Describe a run. Other data, other knobs or other code make it another."""
    code = setting.how.fingerprint if isinstance(setting.how, PlugIn) else setting.use
    about: dict[str, Any] = {"task": data.name, "seed": data.seed, "fingerprint": data.fingerprint}
    return Experiment(kind="study", method=setting.name, params={"knobs": setting.params, "code": code}, **about)


class StudyFolder(Workspace):
    """Where a study's output goes. Its runs are kept apart from the records of any workspace in the same folder."""

    @property
    def results(self) -> Path:
        return self.root / "runs"


def output_file(run: Experiment, terms: StudyTerms) -> str:
    """Return the path of a run's lists or predictions, from the study's folder."""
    return f"{terms.output}/{run.key}.parquet"
