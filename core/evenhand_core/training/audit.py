"""result.json of an audit: one model's figures on rows that may have no labels yet."""

from typing import Literal, Self

import numpy as np
from pydantic import Field

from evenhand_core.documents import Document
from evenhand_core.training.calibration import ScoreFigures
from evenhand_core.training.disclosure import shared_figures, shared_score_figures, shared_selection, shown
from evenhand_core.training.drift import LEAST_ROWS, Drift, score_stability_index
from evenhand_core.training.job import TrainJob
from evenhand_core.training.limit import Disparity, Interval, Limit, Verdict
from evenhand_core.training.metrics import Figures, measure
from evenhand_core.training.model import Model
from evenhand_core.training.questions.measuring import Audited
from evenhand_core.training.rates import rates_of
from evenhand_core.training.scores import GRID, Spread


class GroupSelection(Document):
    name: str
    rows: int | None
    wanted_rate: float | None
    """The share of them who get the wanted outcome. None if it is withheld, or there are no such rows."""
    compared: bool


class Selection(Document):
    """Who gets the wanted outcome, among all rows whether labelled or not."""

    rows: int
    groups: tuple[GroupSelection, ...]
    gap: float | None
    gap_interval: Interval | None
    ratio: float | None
    ratio_interval: Interval | None


class Audit(Document):
    format: Literal[1, 2] = 2
    kind: Literal["audit"] = "audit"
    model: str
    notion: str
    max_gap: float | None
    min_ratio: float | None = None
    sites: tuple[str, ...]
    rows_without_label: int | None
    verdict: Verdict | None = None
    """Under demographic parity it is that of all rows, and else that of the labelled ones."""
    selection: Selection | None = None
    figures: Figures | None
    """Of the labelled rows, if there are any."""
    scores: ScoreFigures | None = None
    drift: Drift | None = None
    """None for a model of format 1, and for under `drift.LEAST_ROWS` rows."""
    sites_with_shift: int = 0
    """How many sites find one of their columns on another scale than in training, or mostly unknown."""
    sites_lacking: dict[str, int] = Field(default_factory=dict)
    """The inputs that some sites have no value of, each with the number of those sites."""
    job: TrainJob | None = None
    """The model's, with the audit's groups and notion. Format 1 did not record it."""

    @property
    def limit(self) -> Limit:
        return Limit(self.max_gap, self.min_ratio)

    @property
    def job_to_describe(self) -> TrainJob:
        """Its job, or for format 1 a stand-in with the same groups, whose outcomes are called 1 and 0."""
        names = [it.name for it in self.figures.groups] if self.figures else []
        return self.job or TrainJob(
            label="label",
            positive="1",
            negative=["0"],
            notion=self.notion,
            sensitive=[{"name": "group", "values": names}],
            columns=[{"name": "input", "kind": "number"}],
        )

    @classmethod
    def of(cls, model: Model, sites: tuple[str, ...], counts: Audited, *, shared: bool = False) -> Self:
        """Describe the counts. If they are `shared` beyond the rows' owner, small ones are withheld."""
        job, overlap = model.encoding.job, counts.recurrence.overlap
        limit, figures, scores = Limit.of(job), None, None
        if counts.tally.table.any():
            figures = (shared_figures if shared else measure)(job, counts.tally, overlap)
            scores = (
                shared_score_figures(counts.histogram, model.calibration, figures)
                if shared
                else ScoreFigures.of(
                    counts.histogram, GRID, model.calibration, dict.fromkeys(job.groups, True)
                )
            )
        if job.notion == "demographic-parity":
            verdict = limit.verdict(Disparity.of(rates_of(job, counts.all_rows, overlap)[0]))
        else:
            verdict = figures.verdict if figures else limit.verdict(None)
        return cls(
            job=job,
            model=model.id,
            notion=job.notion,
            max_gap=job.max_gap,
            min_ratio=job.min_ratio,
            sites=sites,
            rows_without_label=(shown if shared else int)(int(counts.without_label)),
            verdict=verdict,
            selection=_selection(model, counts, figures, shared),
            figures=figures,
            scores=scores,
            drift=_drift(model, counts),
            sites_with_shift=counts.sites_with_shift,
            sites_lacking={name: it for name, it in zip(job.inputs, counts.sites_lacking, strict=True) if it},
        )


def _selection(model: Model, counts: Audited, figures: Figures | None, shared: bool) -> Selection:
    job, overlap = model.encoding.job.about_selection, counts.recurrence.overlap
    if shared:
        rates, rows = shared_selection(job, counts.all_rows, counts.tally, figures, overlap)
    else:
        rates, rows = rates_of(job, counts.all_rows, overlap)[0], int(counts.all_rows.table.sum())
    is_shown = (rates.rows > 0) & (np.asarray(rates.slack) == 0)
    disparity = Disparity.of(rates)
    return Selection(
        rows=rows,
        groups=tuple(
            GroupSelection(
                name=name,
                rows=int(rates.rows[0, group]) or (None if shared else 0),
                wanted_rate=rates.values[0, group] if is_shown[0, group] else None,
                compared=rates.compared[0, group],
            )
            for group, name in enumerate(job.groups)
        ),
        **{
            name: getattr(disparity, name, None)
            for name in ("gap", "gap_interval", "ratio", "ratio_interval")
        },
    )


def _drift(model: Model, counts: Audited) -> Drift | None:
    scoring = model.background.scoring
    if scoring is None or counts.logits.sum() < LEAST_ROWS:
        return None
    return Drift(
        score=score_stability_index(scoring.deciles, Spread(counts.logits, GRID)),
        inputs={
            name: profile.distribution.stability_index(counts.usage[model.encoding.spans[name]])
            for name, profile in model.profiles.items()
            if profile.distribution
        },
    )
