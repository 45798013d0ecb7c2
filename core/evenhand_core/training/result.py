"""result.json of a training run. It holds sums over all sites, and no one site's figures."""

from typing import Literal

from pydantic import Field

from evenhand_core.documents import Document
from evenhand_core.training import Ints
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.job import TrainJob
from evenhand_core.training.metrics import Figures, measure
from evenhand_core.training.model import Model

RESULT = "result.json"


class Trial(Document):
    """What the search saw: accuracy on validation rows, and the gap on those and the training rows."""

    origin: str
    round: int
    balanced_accuracy: float
    utility: float
    """Balanced accuracy, or with a cost ratio, one less the share of the worst possible cost."""
    gap: float
    learning_rate: float | None = None
    zeta: float | None = None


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
    """On rows that no training or choice has seen."""
    site_means: SiteMeans


class RowCounts(Document):
    training: int
    validation: int
    held: int
    without_label: int
    with_blank_group: int
    with_unlisted_group: int
    positive: int
    by_group: dict[str, int]


class RunResult(Document):
    format: Literal[1, 2] = 2
    kind: Literal["run"] = "run"
    job: TrainJob
    """Its `sites` are those that took part."""
    lost_sites: tuple[str, ...] = ()
    rows: RowCounts
    chosen: str | None
    """The best useful model within the limit. None if there is none."""
    unconstrained: str | None
    """The FedAvg model of this run, for comparison."""
    notes: tuple[str, ...] = ()
    models: tuple[KeptModel, ...]
    """The Pareto front by rising gap, and the unconstrained model even if it is not on the front."""
    rounds: tuple[Trial, ...]
    """The main model after each round."""
    trials: tuple[Trial, ...]
    """The (learning rate, zeta) candidates that the search tried."""
    knots: tuple[tuple[float, ...], ...]

    @property
    def encoding(self) -> Encoding:
        return Encoding(self.job, self.knots)

    def model(self, model_id: str, content: bytes) -> Model:
        """Read the file of one of this run's models."""
        return Model.parse(self.encoding, content, model_id, self.format)

    def kept(self, model_id: str | None) -> KeptModel | None:
        return next((model for model in self.models if model.id == model_id), None)


class Audit(Document):
    format: Literal[1] = 1
    kind: Literal["audit"] = "audit"
    model: str
    notion: str
    max_gap: float
    sites: tuple[str, ...]
    rows_without_label: int
    figures: Figures

    @classmethod
    def of(cls, model: Model, sites: tuple[str, ...], table: Ints, without_label: int) -> "Audit":
        job = model.encoding.job
        return cls(
            model=model.id,
            notion=job.notion,
            max_gap=job.max_gap,
            sites=sites,
            rows_without_label=without_label,
            figures=measure(job, table),
        )


class SiteFigures(Document):
    """One site's own view of a run. It never leaves that site."""

    format: Literal[1] = 1
    site: str
    model: str
    all_rows: Figures
    held: Figures
