"""result.json of a training run. It holds sums over all sites, and no one site's figures."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from evenhand_core.documents import Document
from evenhand_core.training.disclosure import shared_figures, shown
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.job import TrainJob
from evenhand_core.training.limit import Limit
from evenhand_core.training.metrics import Figures, measure
from evenhand_core.training.model import Model
from evenhand_core.training.questions.measuring import Audited
from evenhand_core.training.shift import InputProfile

RESULT = "result.json"


class Trial(Document):
    """Where a model came from, and the estimates by which it was steered and chosen."""

    origin: str
    round: int
    balanced_accuracy: float
    utility: float
    """Balanced accuracy, or with a cost ratio, one less the share of the worst possible cost."""
    gap: float
    learning_rate: float | None = None
    zeta: float | None = None
    prior_scale: float | None = None


class SiteMeans(Document):
    """Equations 6 and 7 of the paper: each site's own figure, weighted by its rows, where it is defined."""

    balanced_accuracy: float | None = None
    gap: float | None = None


class KeptModel(Document):
    id: str = Field(pattern="^[0-9a-f]{12}$")
    on_front: bool
    useful: bool
    """Whether it does better than chance. One that predicts a single class never does."""
    search: Trial
    held: Figures
    """What to expect on new people: the corrected estimate from all rows, or else the job's later rows.

    In format 1, the figures of a tenth of the rows that was kept apart.
    """
    site_means: SiteMeans
    sites_that_miss: int | None = None
    """How many sites' own rows show that it misses the limit there."""


class RowCounts(Document):
    """A count of a few rows is None, and those rows are in no other count."""

    training: int
    validation: int = 0
    """Only runs of format 1 kept rows apart for validation."""
    held: int
    """Those that took no part in training or choosing."""
    without_label: int | None
    with_blank_group: int | None
    with_unlisted_group: int | None
    positive: int
    by_group: dict[str, int | None]

    @property
    def labelled(self) -> int:
        return self.training + self.validation + self.held


class RunResult(Document):
    format: Literal[1, 2] = 2
    kind: Literal["run"] = "run"
    job: TrainJob
    """Its `sites` are those that took part."""
    lost_sites: tuple[str, ...] = ()
    rows: RowCounts
    chosen: str | None
    """None if every model is useless, or known to miss the limit."""
    unconstrained: str | None
    """The FedAvg model of this run, for comparison."""
    notes: tuple[str, ...] = ()
    models: tuple[KeptModel, ...]
    """The Pareto front by rising gap, and the chosen and unconstrained models even if they are not on it."""
    rounds: tuple[Trial, ...]
    """The main model after each round."""
    trials: tuple[Trial, ...]
    """The candidates that the search tried."""
    knots: tuple[tuple[float, ...], ...]
    inputs: dict[str, InputProfile] = Field(default_factory=dict)

    @property
    def encoding(self) -> Encoding:
        return Encoding(self.job, self.knots)

    def model(self, model_id: str, content: bytes) -> Model:
        """Read the file of one of this run's models."""
        return replace(Model.parse(self.encoding, content, model_id, self.format), profiles=self.inputs)

    @property
    def nearest(self) -> KeptModel:
        """The chosen model, or else the one that comes nearest to being both useful and fair."""
        return self.kept(self.chosen) or min(self.models, key=lambda it: (not it.useful, it.search.gap))

    def kept(self, model_id: str | None) -> KeptModel | None:
        return next((model for model in self.models if model.id == model_id), None)


class Audit(Document):
    format: Literal[1, 2] = 2
    kind: Literal["audit"] = "audit"
    model: str
    notion: str
    max_gap: float | None
    min_ratio: float | None = None
    sites: tuple[str, ...]
    rows_without_label: int | None
    figures: Figures
    sites_with_shift: int = 0
    """How many sites find one of their columns on another scale than in training, or mostly unknown."""
    sites_lacking: dict[str, int] = Field(default_factory=dict)
    """The inputs that some sites have no value of, each with the number of those sites."""

    @property
    def limit(self) -> Limit:
        return Limit(self.max_gap, self.min_ratio)

    @classmethod
    def of(cls, model: Model, sites: tuple[str, ...], counts: Audited, *, shared: bool = False) -> "Audit":
        """Describe the counts. If they are `shared` beyond the rows' owner, small ones are withheld."""
        job = model.encoding.job
        return cls(
            model=model.id,
            notion=job.notion,
            max_gap=job.max_gap,
            min_ratio=job.min_ratio,
            sites=sites,
            rows_without_label=(shown if shared else int)(int(counts.without_label)),
            figures=(shared_figures if shared else measure)(job, counts.tally, counts.recurrence.overlap),
            sites_with_shift=counts.sites_with_shift,
            sites_lacking={name: it for name, it in zip(job.inputs, counts.sites_lacking, strict=True) if it},
        )


class SiteFigures(Document):
    """One site's own view of a run. It never leaves that site."""

    format: Literal[2] = 2
    site: str
    model: str
    held: Figures
