"""The key under which a release is stored: what was asked, and of which residents."""

import hashlib
import json

import numpy as np

from evenhand_client.community.columns import ResidentColumns
from evenhand_core.planning.job import Question
from evenhand_core.tables import fold

KEY_VERSION = 2


def release_key(columns: ResidentColumns, question: Question) -> str:
    """Name a release. Neither the order of rows nor the spelling of the question changes the name.

    The fields are listed one by one, so that a new field of `Question` leaves stored releases valid. A field
    that changes the exact table must be added, and only where it differs from its default. Leaving it out
    would be a leak: whether a release is reused would show whether the field matters to any resident.
    """
    asked = {
        "income": fold(question.income),
        "poverty_line": question.poverty_line,
        "household_size": fold(question.household_size or ""),
        "sensitive": fold(question.sensitive or ""),
        "advantaged": sorted(set(map(fold, question.advantaged))),
        "groups": list(map(fold, question.groups)),
        "weight": fold(question.weight or ""),
        "max_weight": question.max_weight,
        "epsilon": None if question.no_privacy else question.epsilon,
    }
    digest = hashlib.sha256(json.dumps([asked, list(columns.group_values)], sort_keys=True).encode())
    rows = np.column_stack([columns.income, columns.household_size, columns.weight, columns.group_codes])
    rows = np.nan_to_num(rows, nan=-np.inf) + 0.0  # Adding zero makes -0 and 0 the same bytes.
    digest.update(rows[np.lexsort(rows.T)].astype("<f8").tobytes())
    return f"{KEY_VERSION}:{digest.hexdigest()}"
