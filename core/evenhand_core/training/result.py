"""result.json of a training run. It holds sums over all sites, and no one site's figures."""

from dataclasses import replace
from datetime import date
from typing import Literal

from pydantic import Field

from evenhand_core.documents import Document
from evenhand_core.training.calibration import ScoreFigures
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.job import TrainJob
from evenhand_core.training.limit import Interval, Limit
from evenhand_core.training.metrics import Figures
from evenhand_core.training.model import Background, Model, Scoring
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
    scores: ScoreFigures | None = None
    """On the same rows as `held`. A run of format 1 has neither this nor `scoring`."""
    scoring: Scoring | None = None
    gap_by_input: dict[str, float] = Field(default_factory=dict)
    """For a scorecard: by how much each input puts `held.widest.ahead` ahead, as `effects` defines it."""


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
        kept = self.kept(model_id)
        background = Background(inputs=self.inputs, scoring=kept.scoring if kept else None)
        return replace(Model.parse(self.encoding, content, model_id, self.format), background=background)

    @property
    def nearest(self) -> KeptModel:
        """The chosen model, or else the one that comes nearest to being both useful and fair."""
        return self.kept(self.chosen) or min(self.models, key=lambda it: (not it.useful, it.search.gap))

    @property
    def why_none_is_chosen(self) -> str:
        useful = [it for it in self.models if it.useful]
        if any(it.held.verdict != "missed" for it in useful):
            return "The model that training picked misses the limit on the rows kept for testing it."
        cause = f"No useful model meets the limit, {Limit.of(self.job)}."
        return cause + " Some predict one class, or do no better than chance." * (
            len(useful) < len(self.models)
        )

    def kept(self, model_id: str | None) -> KeptModel | None:
        return next((model for model in self.models if model.id == model_id), None)


class OwnModel(Document):
    """What a site's own rows alone would give, measured on those rows as the federation's model is."""

    held: Figures
    auc: float | None
    is_constrained: bool
    """Whether it was steered to a gap of zero. That takes a limit, and two groups at the site."""
    gain: float
    """The federation's model's balanced accuracy, less this one's."""
    gain_interval: Interval


class SiteFigures(Document):
    """One site's own view of a run. It never leaves that site."""

    format: Literal[2] = 2
    site: str
    run: str
    received: date
    model: str
    held: Figures
    auc: float | None
    alone: OwnModel | None
    """None if the site has too few rows of one class to train on, or did not try."""
    tried_alone: bool = True
    epsilon_spent: float | None = None
    """After a private job: the total in the site's ledger."""
