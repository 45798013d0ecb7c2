"""How many people a private job needs, which follows from the job alone."""

import math

from evenhand_core.errors import InputError
from evenhand_core.training.job import TrainJob
from evenhand_core.training.privacy import Noise, sites_per_person

_PEOPLE_PER_NOISE = 200
"""With fewer for each unit of noise, probabilities were off by over 0.03 in trials."""


def rows_needed(job: TrainJob) -> int:
    """Return about how many people, at all sites together, give a useful model at the job's ε."""
    needed = _PEOPLE_PER_NOISE * Noise(job, 1, 1).deviation * math.sqrt(len(job.columns) + len(job.groups))
    return int(float(f"{needed:.2g}"))


def require_enough(job: TrainJob, people: float, spent: str) -> None:
    """Stop a job with too few people. `spent` is a sentence on what finding that out has cost."""
    if people >= (needed := rows_needed(job)):
        return
    cures = ["raise --epsilon", "add sites", "use fewer columns"]
    cures += ["lower --sites-per-person if nobody is at that many sites"] * (sites_per_person(job) > 1)
    raise InputError(
        f"There are too few {'people' if job.person else 'rows'} for ε = {job.epsilon:g}: about "
        f"{max(people, 0):,.0f}, and it needs {needed:,}. {spent} "
        f"You can {', '.join(cures[:-1])}, or {cures[-1]}."
    )
