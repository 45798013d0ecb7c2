"""What the census says that a user must know, and whether FACE can be measured at all."""

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.training import Floats, Ints
from evenhand_core.training.cells import BLANK, UNLISTED, UNMATCHED
from evenhand_core.training.disclosure import MIN_COUNT, shown
from evenhand_core.training.encoding import OTHER
from evenhand_core.training.notions import among, compared_rates
from evenhand_server.training.census import Setup

MIN_OVERLAP = 0.6


def overlap(census: Ints) -> Floats:
    """For each of FACE's two groups, the share of its rows that found a match."""
    return np.asarray(1 - census[:2, :, UNMATCHED].sum(1) / np.maximum(census[:2].sum((1, 2)), 1))


def require_later_rows(setup: Setup) -> None:
    job, population = setup.job, setup.population
    if job.time and not (population.training.any() and population.later.any()):
        side = "after" if population.training.any() else "up to"
        raise InputError(
            f"No row at any site has a {job.time} {side} {job.holdout_after}. Move --holdout-after."
        )


def require_overlap(setup: Setup) -> None:
    """With too few matches, FACE is noise. Name the columns that differ most between the groups."""
    census = setup.problem.census
    if setup.job.notion != "face" or overlap(census).min() >= MIN_OVERLAP or not census[:2].sum((1, 2)).all():
        return
    distances = {}
    for name, span in setup.encoding.spans.items():
        usage = setup.population.usage[:, span] / np.maximum(
            setup.population.usage[:, span].sum(1, keepdims=True), 1
        )
        distances[name] = np.abs(usage[0] - usage[1]).sum() / 2
    telling = [name for name, it in distances.items() if it >= max(0.15, 0.6 * max(distances.values()))]
    cure = (
        f"These columns give the group away: {', '.join(telling)}. Leave them out with --ignore."
        if telling
        else "No one column gives the group away; matching needs both groups at each site."
    )
    raise InputError(
        f"FACE cannot be measured. {_matched(setup)}, and it needs {MIN_OVERLAP:.0%} of each. {cure}"
    )


def notes(setup: Setup) -> list[str]:
    job, problem = setup.job, setup.problem
    census, found = problem.census + setup.population.later, []
    for count, what in (
        (int(setup.population.without_label), f"have no {job.label} and were left out"),
        (census[BLANK].sum(), "have a blank group; they count in training and accuracy, but not in the gap"),
        (
            census[UNLISTED].sum(),
            "are in groups too rare to list; they count in training and accuracy, but not in the gap",
        ),
    ):
        if count:
            found.append(
                f"{count:,} rows {what}." if shown(count) else f"Fewer than {MIN_COUNT} rows {what}."
            )
    for rate, compared in zip(compared_rates(job), problem.compared, strict=True):
        if small := np.array(job.groups)[~compared].tolist():
            found.append(
                f"Not held to the limit, having under {setup.fewest_rows} rows{among(job, rate)}: "
                f"{'; '.join(small)}."
            )
    if setup.population.training_recurrence.overlap > 1:
        same = "people" if job.person else "rows"
        found.append(f"The same {same} occur at several sites, and the intervals are widened for that.")
    for column, lacking in zip(job.columns, setup.population.sites_lacking, strict=True):
        if lacking:
            found.append(
                f"At {lacking} of the {len(job.sites)} sites, {column.name} is absent and counts as missing."
            )
        other = (
            setup.population.usage[:, setup.encoding.spans[column.name][OTHER]].sum() / setup.training_rows
        )
        if column.kind == "category" and other > 0.2:
            found.append(f"{other:.0%} of the values of {column.name} are not among its listed categories.")
    if job.notion == "face":
        found.append(f"{_matched(setup)}; FACE is measured on those.")
    return found


def _matched(setup: Setup) -> str:
    shares = zip(overlap(setup.problem.census), setup.job.groups, strict=True)
    return f"Matching found a peer for {' and '.join(f'{share:.0%} of {group}' for share, group in shares)}"
