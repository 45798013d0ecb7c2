"""Checks of a draft's inputs against its label and its groups."""

from collections.abc import Iterator, Mapping

import numpy as np

from evenhand.drafting import dependence
from evenhand.drafting.dependence import Feature, can_tell
from evenhand.drafting.pooled import Pooled
from evenhand.drafting.schema import Draft
from evenhand.training.jobfile import JobFile
from evenhand_core.errors import InputError
from evenhand_core.tables.text import fold, loosely
from evenhand_core.training import Ints, Mask
from evenhand_core.training.job import InputColumn

_MOST_GROUPS = 12  # The largest of a column's groups are looked into.


def screen(draft: Draft, asked: JobFile, pooled: Mapping[str, Pooled], people: Ints | None) -> None:
    """Refuse an input that restates the label, leave out those that determine a group, and name weaker ones.

    `pooled` has every column by its loose name. A column that the job keeps is only ever named.
    """
    rows = _sample(len(next(iter(pooled.values())).sites), people)
    roles = set(map(loosely, [*asked.named_columns, *asked.ignore, *draft.left_out]))
    features = {
        it.name: _feature(it, pooled[loosely(it.name)], rows)
        for it in draft.columns
        if loosely(it.name) in pooled and (loosely(it.name) not in roles or asked.keeps(it.name))
        if loosely(it.name) not in map(loosely, [asked.label, *asked.sensitive, *asked.band])
    }
    doubted = {name: it for name, it in features.items() if not asked.keeps(name)}
    if asked.label:
        _refuse_restatements(doubted, pooled[loosely(asked.label)], asked.positive, rows)
    if asked.use_sensitive:
        return
    questions = [
        (name, answers) for name, answers in _group_questions(asked, pooled, rows) if can_tell(answers)
    ]
    for sensitive, answers in questions:
        while names := dependence.determining(doubted, answers):
            for name in names:
                del doubted[name], features[name]
                draft.left_out[name] = (
                    f"{'with ' + _others(names, name) + ', ' if names[1:] else ''}gives {sensitive} away"
                )
            verb = "together all but determine" if names[1:] else "all but determines"
            draft.warnings.append(
                f"{' and '.join(map(repr, names))} {verb} {sensitive!r}, and will be left out. "
                "To use such a column anyway, pass it to --keep."
            )
    strengths = {
        name: max((it.strength(answers) for _, answers in questions), default=0)
        for name, it in features.items()
    }
    draft.stand_ins = {name: round(it, 2) for name, it in strengths.items() if it >= dependence.WORTH_NAMING}


def _others(names: list[str], own: str) -> str:
    return " and ".join(name for name in names if name != own)


def _sample(rows: int, people: Ints | None) -> Ints:
    """Pick rows evenly from all tables, and one for each person."""
    candidates = np.arange(rows) if people is None else np.sort(np.unique(people, return_index=True)[1])
    if len(candidates) <= dependence.SAMPLE_ROWS:
        return candidates
    return np.random.default_rng(0).choice(candidates, dependence.SAMPLE_ROWS, replace=False)


def _feature(column: InputColumn, pooled: Pooled, rows: Ints) -> Feature:
    if column.kind == "category" or "text" in pooled.kinds:
        return Feature.of_categories(pooled.codes[rows])
    return Feature.of_numbers(pooled.numbers[rows])


def _refuse_restatements(features: Mapping[str, Feature], label: Pooled, positive: str, rows: Ints) -> None:
    labels = label.codes[rows]
    known = labels >= 0
    if fold(positive) in label.values:
        questions = [labels[known] == label.values.index(fold(positive))]
    else:
        questions = _one_against_the_rest(labels[known]) if len(label.values) == 2 else []
    for answers in questions:
        for name, feature in features.items() if can_tell(answers) else ():
            numbers = None if feature.numbers is None else feature.numbers[known]
            if Feature(feature.cells[known], numbers).strength(answers) >= dependence.RESTATES:
                raise InputError(
                    f"The column {name!r} all but restates {label.name!r}. If it is filled in only once the "
                    "outcome is known, a model that uses it will look perfect and fail on new people. "
                    "Leave it out with --ignore, or pass it to --keep if it is known beforehand."
                )


def _group_questions(asked: JobFile, pooled: Mapping[str, Pooled], rows: Ints) -> Iterator[tuple[str, Mask]]:
    """Yield, for each group of each sensitive column, whether each row is in it."""
    for name in asked.listed_groups:
        for answers in _one_against_the_rest(pooled[loosely(name)].codes[rows]):
            yield pooled[loosely(name)].name, answers
    for name, cuts in asked.band.items():
        for cut in cuts:
            yield pooled[loosely(name)].name, pooled[loosely(name)].numbers[rows] >= cut


def _one_against_the_rest(codes: Ints) -> list[Mask]:
    sizes = np.bincount(codes[codes >= 0])
    largest = np.argsort(-sizes, kind="stable")[: 1 if len(sizes) == 2 and codes.min() >= 0 else _MOST_GROUPS]
    return [codes == code for code in largest]
