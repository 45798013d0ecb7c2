"""How a model treats each group, in sentences and in the cells of a table."""

from collections.abc import Callable
from typing import NamedTuple

from evenhand.reports.wording import count, counted, percent, points, shown_difference
from evenhand_core.training.disclosure import MIN_COUNT
from evenhand_core.training.job import TrainJob
from evenhand_core.training.metrics import Confusion, Figures
from evenhand_core.training.notions import RateName, among, compared_rates
from evenhand_core.training.rates import MIN_ROWS

Form = Callable[[float | None], str]
_AMONG: dict[RateName, str] = {
    "selection_rate": "",
    "true_positive_rate": ", if truly “{0}”",
    "false_positive_rate": ", if truly “{1}”",
    "matched_rate": ", if their match is “{2}”",
}


def shown_gap(figures: Figures) -> float | None:
    """Return the gap as the difference of its two rounded rates, so that a reader's subtraction agrees."""
    if (
        (it := figures.widest)
        and figures.gap is not None
        and it.ahead_gets is not None
        and it.behind_gets is not None
    ):
        return shown_difference(it.ahead_gets, it.behind_gets)
    return figures.gap


def who_is_behind(figures: Figures, job: TrainJob) -> str:
    """Name the two groups and the rate that make the gap."""
    if not (it := figures.widest):
        return ""
    decides = (
        f"Counting only{among(job, it.rate).removeprefix(' among')}, it" if among(job, it.rate) else "It"
    )
    gap = f"“{it.behind}” is behind by {points(shown_gap(figures))}"
    if not shown_gap(figures):
        gap = "no group is behind"
    elif len(job.groups) > 2:
        gap += ", and no two groups are further apart"
    if it.ahead_gets is None:
        return f"{decides} decides “{job.wanted_name}” most often for “{it.ahead}”. {gap}."
    return (
        f"{decides} decides “{job.wanted_name}” for {percent(it.ahead_gets)} of “{it.ahead}” and "
        f"{percent(it.behind_gets)} of “{it.behind}”. So {gap}."
    )


def gap_meaning(job: TrainJob) -> str:
    first, *others = compared_rates(job)
    rows = " among people with the same true outcome" if others else among(job, first)
    between = (
        "largest difference between two groups" if len(job.groups) > 2 else "difference between the groups"
    )
    return f"The gap is the {between} in how often the model decides “{job.wanted_name}”{rows}."


def who_bears_errors(figures: Figures, job: TrainJob) -> list[str]:
    """Say for each kind of error which groups have most and least of it. The harmful kind is first."""
    negative = " or ".join(job.negative)
    errors = [
        (job.positive, "misses", {it.name: _missed(it) for it in figures.groups}),
        (
            negative,
            f"wrongly decides “{job.positive}” for",
            {it.name: it.false_positive_rate for it in figures.groups},
        ),
    ]
    sentences = []
    for truth, verb, rates in errors if job.wanted else errors[::-1]:
        known = sorted((rate, name) for name, rate in rates.items() if rate is not None)
        ends = [f"{percent(rate, 0)} of “{name}”" for rate, name in dict.fromkeys(known[-1:] + known[:1])]
        if ends:
            sentences.append(
                f"Of the people whose true outcome is “{truth}”, it {verb} {', and '.join(ends)}."
            )
    return sentences


class GroupTable(NamedTuple):
    headers: list[str]
    lines: list[list[str]]


def rates_table(figures: Figures, job: TrainJob, form: Form = percent) -> GroupTable:
    """Tabulate how often each group gets the wanted outcome: overall, and in the gap's own rates."""
    rates, compared = (
        [it for it in _AMONG if it == "selection_rate" or it in compared_rates(job)],
        compared_rates(job),
    )
    headers = [
        f"Get “{job.wanted_name}”{_AMONG[it].format(job.positive, job.negative[0], job.wanted_name)}"
        for it in rates
    ]
    marked = [
        header + " (the gap)" * (len(rates) > 1 and rate in compared)
        for header, rate in zip(headers, rates, strict=True)
    ]
    return GroupTable(
        ["Group", "Rows", *marked, f"“{job.positive}” missed", f"Wrongly “{job.positive}”"],
        [
            [
                group.name,
                _cell(group, group.rows, count),
                *(
                    _cell(group, _wanted_rate(group, it, job), form) + " *" * (it in group.left_out)
                    for it in rates
                ),
                _cell(group, _missed(group), form),
                _cell(group, group.false_positive_rate, form),
            ]
            for group in figures.groups
        ],
    )


def counts_table(figures: Figures, job: TrainJob) -> GroupTable:
    positive, negative = job.positive, job.negative[0]
    pairs = [(positive, positive), (negative, positive), (positive, negative), (negative, negative)]
    return GroupTable(
        ["Group", *(f"Truly “{truth}”, decided “{decision}”" for truth, decision in pairs)],
        [
            [
                it.name,
                *(
                    _cell(it, rows, count)
                    for rows in (it.true_positives, it.false_positives, it.false_negatives, it.true_negatives)
                ),
            ]
            for it in figures.groups
        ],
    )


def footnotes(figures: Figures) -> list[str]:
    """Explain what is starred, withheld or absent in the tables by group."""
    ungrouped = sum(filter(None, [figures.rows_with_blank_group, figures.rows_with_unlisted_group]))
    applies = {
        "* Left out of the gap, since too few rows stand behind it.": any(
            it.left_out for it in figures.groups
        ),
        f"Counts under {MIN_COUNT} are withheld, with whatever would give them away. Where the gap rests on "
        "such a count, it is approximate and its interval is wider.": any(
            it.withheld for it in figures.groups
        ),
        f"A blank or unlisted group, as in {counted(ungrouped, 'row')}, counts in accuracy but not in the "
        "gap.": ungrouped,
    }
    return [note for note, true in applies.items() if true]


def other_groups_compared(own: Figures, shared: Figures) -> str:
    """Warn a site if its gap is over fewer groups than the federation's."""
    pairs = zip(own.groups, shared.groups, strict=True)
    if not (absent := [here.name for here, there in pairs if set(here.left_out) - set(there.left_out)]):
        return ""
    return (
        f"The gaps are not over the same groups. This site has under {MIN_ROWS} rows behind a rate of "
        f"{'; '.join(f'“{name}”' for name in absent)}, so its own gap leaves that out, and may be "
        "narrower for it."
    )


def _wanted_rate(group: Confusion, rate: RateName, job: TrainJob) -> float | None:
    value: float | None = getattr(group, rate)
    return value if value is None or job.wanted or rate == "matched_rate" else 1 - value


def _missed(group: Confusion) -> float | None:
    return None if group.true_positive_rate is None else 1 - group.true_positive_rate


def _cell(group: Confusion, value: float | None, form: Form) -> str:
    return "withheld" if value is None and group.withheld else form(value)
