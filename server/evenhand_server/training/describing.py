"""The figures of the models that a run keeps."""

from dataclasses import dataclass

import numpy as np

from evenhand_core.training import Floats, Ints
from evenhand_core.training.calibration import Calibration
from evenhand_core.training.disclosure import MIN_COUNT, shared_figures, shared_score_figures
from evenhand_core.training.drift import deciles_of
from evenhand_core.training.effects import Effects
from evenhand_core.training.halves import shipped
from evenhand_core.training.job import TrainJob
from evenhand_core.training.metrics import Figures
from evenhand_core.training.model import Model, Scoring
from evenhand_core.training.notions import compared_rates
from evenhand_core.training.questions.measuring import Explain, Report, Scores
from evenhand_core.training.result import KeptModel, SiteMeans
from evenhand_core.training.scores import GRID, Spread
from evenhand_core.training.shift import InputProfile
from evenhand_server.training.census import Setup
from evenhand_server.training.front import Outcome
from evenhand_server.training.measuring import Measured, ask_about


@dataclass(frozen=True, eq=False)
class Trained:
    """All that goes into a run's result."""

    setup: Setup
    outcome: Outcome
    chosen: Measured | None
    kept: dict[Measured, KeptModel]
    inputs: dict[str, InputProfile]


def model_of(setup: Setup, measured: Measured) -> Model:
    return Model(setup.encoding, shipped(measured.finished))


def described(setup: Setup, models: list[Measured], front: list[Measured]) -> dict[Measured, KeptModel]:
    """Ask the sites about each model, and return what the result may say of it."""
    job, population, copies = setup.job, setup.population, [it.finished for it in models]
    reported = ask_about(setup, Report, copies)
    histograms = ask_about(setup, Scores, copies).counts if job.time else reported.histogram
    explained = ask_about(setup, Explain, copies) if job.family == "scorecard" else None
    recurrence = population.later_recurrence if job.time else population.training_recurrence
    kept = {}
    for line, measured in enumerate(models):
        held = shared_figures(job, reported.tally.of_model(line), recurrence.overlap)
        effects = explained.of_model(line) if explained else None
        scoring = scoring_of(job, histograms[line].sum(0), GRID, effects)
        kept[measured] = KeptModel(
            id=model_of(setup, measured).id,
            on_front=measured in front,
            useful=measured.is_useful,
            search=measured.trial,
            held=held,
            site_means=SiteMeans(
                balanced_accuracy=_mean(reported.weighted_accuracy[line], reported.rows_with_accuracy[line]),
                gap=_mean(reported.weighted_gap[line], reported.rows_with_gap[line]),
            ),
            sites_that_miss=reported.sites_that_miss[line],
            scores=shared_score_figures(reported.histogram[line], scoring.calibration, held),
            scoring=scoring,
            gap_by_input=gap_by_input(job, population.training, effects, held) if effects else {},
        )
    return kept


def scoring_of(
    job: TrainJob, by_label: Floats, middles: Floats, effects: Effects | None, noise: float = 0
) -> Scoring:
    """Calibrate a model on its histogram of logits, in the shape (2, bins)."""
    points = {}
    if effects:
        # Where hardly anyone gets the wanted decision, the average person stands in for them.
        means = (
            effects.wanted_points * (effects.wanted_rows >= MIN_COUNT) / max(float(effects.wanted_rows), 1)
        )
        points = dict(zip(job.inputs, means.round(4).tolist(), strict=True))
    return Scoring(
        calibration=Calibration.fitted(by_label, middles, noise),
        deciles=deciles_of(Spread(by_label.sum(0), middles)),
        wanted_points=points,
    )


def gap_by_input(job: TrainJob, census: Ints, effects: Effects, held: Figures) -> dict[str, float]:
    """Return by how much each input puts the group that is ahead further ahead, in the widest gap's rate."""
    if held.widest is None or held.widest.ahead_gets is None:
        return {}
    cells = compared_rates(job)[held.widest.rate]
    ahead, behind = (
        effects.decisions_made[group][cells].sum(0) / max(census[group][cells].sum(), 1)
        for group in map(job.groups.index, (held.widest.ahead, held.widest.behind))
    )
    return dict(zip(job.inputs, np.round(ahead - behind, 3).tolist(), strict=True))


def _mean(weighted: float, rows: int) -> float | None:
    return weighted / rows if rows else None
