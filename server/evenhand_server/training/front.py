"""The Pareto front of utility against the gap, and the choice of one model from it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from evenhand_core.training.job import TrainJob
from evenhand_core.training.metrics import measure
from evenhand_core.training.result import Trial
from evenhand_server.training.measuring import Measured


@dataclass
class Outcome:
    """All that a method found."""

    models: list[Measured] = field(default_factory=list)
    unconstrained: Measured | None = None
    rounds: list[Trial] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)


def pareto_front(models: Iterable[Measured]) -> list[Measured]:
    """The models that no other beats on both counts, by rising gap."""
    front: list[Measured] = []
    for model in sorted(models, key=lambda model: (model.gap, -model.utility)):
        if not front or model.utility > front[-1].utility:
            front.append(model)
    return front


def is_useful(job: TrainJob, model: Measured) -> bool:
    """Better than chance on the validation rows, and clearly so on those and the training rows together."""
    interval = measure(job, model.training + model.validation).balanced_accuracy_interval
    return model.trial.balanced_accuracy > 0.5 and interval is not None and interval[0] > 0.51


def choose(job: TrainJob, front: list[Measured]) -> Measured | None:
    """The best useful model within the limit. FedAvg, being the unconstrained comparison, has no limit."""
    allowed = [it for it in front if is_useful(job, it) and (it.gap <= job.max_gap or job.method == "fedavg")]
    return allowed[-1] if allowed else None
