"""The keys under which releases are stored: what was asked, of which residents, and at what ε."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np

from evenhand_client.community.columns import ResidentColumns
from evenhand_core.planning.conditions import spelling_of
from evenhand_core.planning.question import Question
from evenhand_core.tables import fold

KEY_VERSION = 3


@dataclass(frozen=True)
class ReleaseKeys:
    """Totals and attributes are released and paid for apart, so a change to one leaves the other stored."""

    totals: str
    attributes: str | None


def release_keys(columns: ResidentColumns, question: Question) -> ReleaseKeys:
    """Name a question's releases. Neither the order of rows nor the spelling of the question changes a name.

    The fields are listed one by one, so that a new field of `Question` leaves stored releases valid. A field
    that changes the exact counts must be added, and only where it differs from its default. Leaving it out
    would be a leak: whether a release is reused would show whether the field matters to any resident.
    """
    named = ("income", "income_ratio", "household_size", "weight")
    asked: dict[str, object] = {field: fold(getattr(question, field) or "") for field in named}
    asked |= {
        "poverty_line": question.poverty_line,
        "groups": [spelling_of(it.where) for it in question.group_rules],
        "counts": list(map(spelling_of, question.counts)),
        "need_is_factor": question.need_is_factor,
        "max_weight": question.max_weight,
        "no_privacy": question.no_privacy,
    }
    without_attributes = question.model_copy(update={"attributes": ()})
    totals = _key(asked, columns, without_attributes, question.epsilon)
    if not question.attributes:
        return ReleaseKeys(totals, None)
    attributes = [(fold(it.column), it.bands, list(map(fold, it.values))) for it in question.attributes]
    return ReleaseKeys(
        totals, _key(asked | {"attributes": attributes}, columns, question, question.attribute_epsilon)
    )


def series_of(key: str) -> str:
    """The start of every key that differs from this one in ε alone."""
    return key[: key.rindex(":") + 1]


def _key(
    asked: dict[str, object], columns: ResidentColumns, question: Question, epsilon: float | None
) -> str:
    names = sorted(map(fold, question.columns))
    values = [list(columns.categories[name][1]) for name in names if name in columns.categories]
    digest = hashlib.sha256(json.dumps([asked, values], sort_keys=True).encode())
    cells = [
        columns.numbers[name] if name in columns.numbers else columns.categories[name][0] for name in names
    ]
    # Adding zero makes -0 and 0 the same bytes.
    rows = (
        np.nan_to_num(np.array(cells, float).reshape(len(names), len(columns.positions)), nan=-np.inf) + 0.0
    )
    digest.update(rows[:, np.lexsort(rows)].astype("<f8").tobytes() if names else b"%d" % rows.shape[1])
    return f"{KEY_VERSION}:{digest.hexdigest()}:{'exact' if question.no_privacy else epsilon}"
