"""Was joining worth it? The model that a site's own rows would give, beside the federation's.

It is trained at the site, on the same family, encoding and rounds, without the search. Nothing of it leaves.
"""

import numpy as np

from evenhand_client.site.records import EncodedRecords
from evenhand_client.site.samples import Described, Sample
from evenhand_client.site.trainer import Trainer
from evenhand_core.training import Floats
from evenhand_core.training.calibration import auc_of
from evenhand_core.training.family import family_of
from evenhand_core.training.halves import ESTIMATES, Scored
from evenhand_core.training.job import TrainJob
from evenhand_core.training.limit import Limit
from evenhand_core.training.metrics import Figures, measure
from evenhand_core.training.multipliers import Multipliers
from evenhand_core.training.problem import MIN_CLASS_ROWS, Problem
from evenhand_core.training.questions.training import Candidate, Train
from evenhand_core.training.rates import rates_of
from evenhand_core.training.result import OwnModel
from evenhand_core.training.schedule import LEARNING_RATE, ROUNDS, decay
from evenhand_core.training.scores import GRID, Spread


def own_figures(job: TrainJob, described: Described, line: int = 0) -> tuple[Figures, float | None]:
    """Return one model's figures and AUC on a site's rows."""
    return measure(job, described.tally.of_model(line)), auc_of(described.histogram[line].sum(0))


def trained_alone(records: EncodedRecords, shared: Floats) -> OwnModel | None:
    """Train on this site's rows, and compare with the `shared` copies. None if a class has too few rows."""
    job = records.training.part.job
    problem = Problem(job, records.training.part.census())
    if (
        problem.census.sum((0, 2)).min() < MIN_CLASS_ROWS
        or not records.reported.part.census().sum((0, 2)).all()
    ):
        return None
    is_constrained = job.method != "fedavg" and bool((problem.compared.sum(1) >= 2).all())
    copies = _train(records, problem, is_constrained)
    scored = records.reported.scored(np.stack([shared, copies]))
    held, auc = own_figures(job, records.reported.summed(scored), 1)
    gain, error = _gain(records.reported, scored)
    interval = (gain - 1.96 * error, gain + 1.96 * error)
    return OwnModel(held=held, auc=auc, is_constrained=is_constrained, gain=gain, gain_interval=interval)


def _train(records: EncodedRecords, problem: Problem, is_constrained: bool) -> Floats:
    """Return the finished copies."""
    part, job, trainer = records.training.part, problem.job, Trainer(records)
    family, limit = family_of(part.encoding), Limit.of(job)
    people = int(records.training.people.max()) + 1
    usage = (part.usage * people / len(part)).astype(np.float32)
    copies, multipliers = (
        np.stack([family.initial(job.seed)] * 2),
        Multipliers.at_rest(problem.no_multipliers),
    )

    def finished() -> Floats:
        if not job.selection_rate:
            return family.finished(copies, usage)
        logits = Spread(
            records.training.histograms(family.finished(copies, usage)[None]).sum((0, 1, 2)), GRID
        )
        return family.finished(family.with_offsets(copies, [logits.offset_for(job)])[0], usage)

    for number in range(1, ROUNDS + 1):
        gains = problem.gains(multipliers.values) if is_constrained else problem.plain_gains
        candidate = Candidate(copies, LEARNING_RATE * decay(number), gains)
        [copies] = trainer.updates(
            Train(part.encoding, number, len(part), people, usage, [candidate])
        ).applied_to([candidate])
        if is_constrained:
            rates, _ = rates_of(job, records.training.rough_measurement(finished()[None]).tally.of_model(0))
            multipliers = multipliers.after(limit.moments(rates), limit.moment_errors(rates))
    return finished()


def _gain(sample: Sample, scored: Scored) -> tuple[float, float]:
    """Return by how much the first model's balanced accuracy is higher, with its paired standard error."""
    labels = sample.part.labels
    ours, theirs = ESTIMATES[scored.estimates()]
    by_row = (ours - theirs) * (2 * labels - 1) / (2 * np.bincount(labels)[labels])
    residuals = by_row - (np.bincount(labels, by_row) / np.bincount(labels))[labels]
    by_person = np.bincount(sample.people, residuals)
    return float(by_row.sum()), float(np.linalg.norm(by_person))
