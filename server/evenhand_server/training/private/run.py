"""A private job from the census to the described front. Its questions are planned to use up its ε."""

from dataclasses import replace

import numpy as np

from evenhand_core.training import Floats
from evenhand_core.training.cells import UNMATCHED
from evenhand_core.training.effects import Effects
from evenhand_core.training.job import TrainJob
from evenhand_core.training.limit import Disparity
from evenhand_core.training.metrics import figures_from
from evenhand_core.training.questions.noisy import NoisyEffects
from evenhand_core.training.result import KeptModel, SiteMeans
from evenhand_core.training.schedule import ROUNDS
from evenhand_server.training.describing import Trained, gap_by_input, model_of, scoring_of
from evenhand_server.training.federation import Federation
from evenhand_server.training.front import Outcome, choose, pareto_front
from evenhand_server.training.inputs import input_profiles
from evenhand_server.training.measuring import Measured, Origin
from evenhand_server.training.private import census, descent, features
from evenhand_server.training.private.budget import Budget
from evenhand_server.training.private.census import PrivateSetup, take_noisy_census
from evenhand_server.training.private.descent import Descent, Place
from evenhand_server.training.private.features import Features
from evenhand_server.training.private.measuring import (
    NoisyHistogram,
    measure_noisily,
    noisy_histograms,
    noisy_rates,
)

LANDING_PARTS = 5
# For the model that is meant to be chosen, and for the others together.
DECISION_PARTS, SCORE_PARTS, EFFECT_PARTS = (7, 3), (4, 2), (1, 1)
_MIXTURES = (1 / 3, 2 / 3)
_EFFECTS_CLIP = 3


def train_privately(federation: Federation, job: TrainJob) -> Trained:
    is_fair = job.method == "fairtrade"
    training = descent.FREE_PARTS + descent.FAIR_PARTS
    reporting = sum(it[0] + it[1] * is_fair for it in (DECISION_PARTS, SCORE_PARTS)) * (2 if job.time else 1)
    planned = census.PARTS + features.PARTS + training + descent.THRESHOLD_PARTS + reporting + EFFECT_PARTS[0]
    planned += (descent.STEERING_PARTS + LANDING_PARTS + EFFECT_PARTS[1]) * is_fair
    setup = take_noisy_census(federation, job, Budget(federation, job, planned))
    setup.problem.check()

    trainer = Descent(setup, Features.whitened(setup))
    if is_fair:
        free, logits = trainer.unconstrained(descent.FREE_PARTS)
        landed = _landed(trainer, free, trainer.constrained(free, logits))
        places = {
            "landing": [landed],
            "mixture": [free.towards(landed, it) for it in _MIXTURES],
            "fedavg": [free],
        }
    else:
        places = {"fedavg": [trainer.unconstrained(training)[0]]}
    federation.report("Measuring the front", 0.95)
    origins = [Origin(name, ROUNDS) for name, own in places.items() for _ in own]
    return _described(trainer, [it for own in places.values() for it in own], origins)


def _landed(trainer: Descent, free: Place, fair: Place) -> Place:
    """Return the first place from `free` towards `fair` that should meet the limit, or else the fairest."""
    origins = [Origin("landing", ROUNDS)]
    [start] = measure_noisily(trainer.setup, [trainer.weights(free)], origins, LANDING_PARTS / 4)
    [end] = measure_noisily(trainer.setup, [trainer.weights(fair)], origins, LANDING_PARTS * 3 / 4)
    first, change = start.moments / end.moment_errors, (end.moments - start.moments) / end.moment_errors
    # The 1 keeps to `fair` where the two hardly differ.
    fairest = float(np.clip((1 - first @ change) / (1 + change @ change), 0, 1.3))
    for share in np.linspace(0, fairest, 51):
        # The margins of `end` are a little wider than the report's will be, which leaves room for its noise.
        expected = replace(
            end.rates, values=start.rates.values + share * (end.rates.values - start.rates.values)
        )
        expected = replace(expected, values=np.clip(expected.values, 0, 1), noise=1.5 * end.rates.noise)
        if end.limit.verdict(Disparity.of(expected)) == "met":
            return free.towards(fair, share)
    return free.towards(fair, fairest)


def _described(trainer: Descent, places: list[Place], origins: list[Origin]) -> Trained:
    """Measure each model afresh, so that no figure flatters it for being picked. The first gets most ε."""
    setup, job = trainer.setup, trainer.setup.job
    measured: list[Measured] = []
    kept: list[KeptModel] = []
    for tier, which in enumerate((slice(1), slice(1, None))[: len(places)]):
        own = places[which]
        middles = list(map(trainer.middles, own))
        histograms = noisy_histograms(setup, list(map(trainer.weights, own)), middles, SCORE_PARTS[tier])
        if job.selection_rate:
            offsets = [it.spread.offset_for(job) for it in histograms]
            own = [replace(it, offset=it.offset + by) for it, by in zip(own, offsets, strict=True)]
            histograms = [it.moved_by(by) for it, by in zip(histograms, offsets, strict=True)]
        found = measure_noisily(setup, list(map(trainer.weights, own)), origins[which], DECISION_PARTS[tier])
        measured += found
        kept += _kept(setup, found, histograms, tier)
    front = pareto_front(measured)
    return Trained(
        setup=setup,
        outcome=Outcome(measured, measured[-1], trainer.rounds),
        chosen=choose(measured),
        kept={
            it: own.model_copy(update={"on_front": it in front})
            for it, own in zip(measured, kept, strict=True)
        },
        inputs=input_profiles(
            setup.encoding, setup.usage, setup.population.sites_lacking, 5 * setup.usage_noise
        ),
    )


def _kept(
    setup: PrivateSetup, models: list[Measured], histograms: list[NoisyHistogram], tier: int
) -> list[KeptModel]:
    job, weights, reported_histograms = setup.job, [it.finished[0] for it in models], histograms
    reported = [(it.tally, it.rates, it.classes) for it in models]
    if job.time:
        reported = noisy_rates(setup, weights, DECISION_PARTS[tier], later=True)
        middles = [it.middles for it in histograms]
        reported_histograms = noisy_histograms(setup, weights, middles, SCORE_PARTS[tier], later=True)
    kept = []
    for model, histogram, shown, (tally, rates, classes) in zip(
        models, histograms, reported_histograms, reported, strict=True
    ):
        held = figures_from(job, tally.counts(), rates, classes)
        effects = _effects(setup, model.finished[0], EFFECT_PARTS[tier] / len(models))
        scoring = scoring_of(job, histogram.counts.sum(0), histogram.middles, effects, histogram.noise)
        kept.append(
            KeptModel(
                id=model_of(setup, model).id,
                on_front=True,
                useful=model.is_useful,
                search=model.trial,
                held=held,
                site_means=SiteMeans(),
                scores=shown.figures(job, scoring.calibration),
                scoring=scoring,
                gap_by_input=gap_by_input(job, setup.population.training, effects, held),
            )
        )
    return kept


def _effects(setup: PrivateSetup, weights: Floats, parts: float) -> Effects:
    [values] = setup.budget.ask(
        NoisyEffects, setup.encoding, parts, weights=weights[None], clip=_EFFECTS_CLIP
    ).values
    effects = Effects.zeros(setup.job)
    by_cell = effects.decisions_made[:, :, UNMATCHED]
    made, points, rows = np.split(values, [by_cell.size, -1])
    by_cell[:] = made.reshape(by_cell.shape)
    return effects._replace(wanted_points=points, wanted_rows=rows[0])
