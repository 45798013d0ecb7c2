"""Whether this site's columns mean what the other sites' do. Only its owner learns the detail."""

import numpy as np

from evenhand_client.site.records import EncodedRecords
from evenhand_core.training import Floats
from evenhand_core.training.encoding import BLOCK, numeric_columns
from evenhand_core.training.metrics import balanced_accuracy_interval
from evenhand_core.training.questions.describing import Conformity
from evenhand_core.training.rates import MIN_ROWS, rates_of

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_WORSE_THAN_CHANCE = 0.47


def objections(question: Conformity, records: EncodedRecords, sorted_values: list[Floats]) -> list[str]:
    """Say what is unlike the other sites here. `sorted_values` are those of each numeric column."""
    job, found = question.job, []
    theirs = question.usage - records.training.part.usage[: len(question.usage)]
    columns = zip(numeric_columns(job), question.encoding.knots, sorted_values, strict=True)
    for index, (column, knots, values) in enumerate(columns):
        weights = np.maximum(theirs[index * BLOCK :][: len(knots)], 0)
        if (
            column.kind == "number"
            and not job.keeps(column.name)
            and (factor := _unit_factor(values, knots, weights))
        ):
            found.append(
                f"The values of {column.name!r} here are about {max(factor, 1 / factor):,.0f} times "
                f"{'larger' if factor > 1 else 'smaller'} than at the other sites, as if in another unit."
            )
    _, classes = rates_of(job, records.training.rough_measurement(question.copies).tally.of_model(0))
    interval = balanced_accuracy_interval(classes)
    if interval and interval[1] < _WORSE_THAN_CHANCE and not job.keeps(job.label):
        found.append(
            f"What predicts {job.label} = {job.positive!r} at the other sites predicts the opposite here, "
            f"as if {job.label!r} were reversed."
        )
    return found


def _unit_factor(values: Floats, knots: tuple[float, ...], weights: Floats) -> float | None:
    """Return how many times the others' size this site's values are, if that suggests another unit.

    Sites may well hold the young and the old, so being apart is not enough. There must be clear space
    between the two, or else a great factor.
    """
    sizes, trained = np.abs(values[values != 0]), np.abs(knots)
    weights = weights * (trained > 0)
    if min(len(sizes), weights.sum()) < MIN_ROWS or len(np.unique_counts(sizes).values) < 10:
        return None
    own, others = (
        np.quantile(sizes, _QUANTILES),
        np.quantile(trained, _QUANTILES, weights=weights, method="inverted_cdf"),
    )
    (_, _, small, small_75, small_95), (large_5, large_25, large, _, _) = sorted((own, others), key=np.median)
    is_apart = (large >= 2 * small and large_5 > 1.15 * small_95) or (
        large >= 8 * small and large_25 > small_75
    )
    return float(np.median(own) / np.median(others)) if is_apart else None
