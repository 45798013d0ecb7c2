"""Finds the releases of a format-1 ledger, whose keys hashed the cells in the file's order.

Those keys cannot be converted without the file, so each is matched when its question is next asked. All that
went into them is spelled out here, and must not change.
"""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from evenhand_client.community.columns import ResidentColumns
from evenhand_client.community.ledger import Ledger
from evenhand_core.errors import InputError
from evenhand_core.planning.question import Question
from evenhand_core.tables import Column, ReadOptions, Table, fold
from evenhand_core.tables.no_data import never_amounts
from evenhand_core.tables.numbers import NUMBER
from evenhand_core.tables.quantities import UNCALCULATED, read_cell

_COLUMN_FIELDS = ("income", "household_size", "sensitive", "weight")
_FIELDS = {*_COLUMN_FIELDS, "poverty_line", "advantaged", "groups", "max_weight", "epsilon", "no_privacy"}


def adopt_format_1(ledger: Ledger, key: str, question: Question, read: Callable[[], Table | None]) -> None:
    """If format 1 stored a release for this question and file, make `key` find it from now on.

    `read` gives the table from the ordinary reader, with `format_1_options`. It is called only if needed.
    """
    if ledger.format_1_generator(key) or question.model_dump(exclude_defaults=True).keys() - _FIELDS:
        return
    fields = _key_fields(question)
    stored = {old for old, asked in ledger.format_1_questions().items() if _key_fields(asked) == fields}
    with suppress(InputError):  # Format 1 made no release from a file that it could not read.
        if stored and (table := read()):
            for contents in _fingerprints(table, question):
                old = hashlib.sha256(json.dumps([contents, fields], sort_keys=True).encode()).hexdigest()
                if old in stored:
                    ledger.add_alias(key, old)
                    return


def format_1_notes(ledger: Ledger, key: str, columns: ResidentColumns, question: Question) -> list[str]:
    """Tell the owner if a release from format 1 is reused although its cells now read otherwise."""
    has_odd_cells = columns.faults or never_amounts(columns.as_read(question.income)).any()
    if question.attributes or not ledger.format_1_generator(key) or not has_odd_cells:
        return []
    return [
        f"The stored release of {columns.name} is from an earlier Evenhand, which read its odd cells "
        "otherwise and took no-data codes for losses. For a new one, which spends ε again, correct those "
        "cells or pass the codes to --missing."
    ]


def format_1_options(options: ReadOptions) -> ReadOptions:
    """The options under which a table reads as in format 1, which took an uncalculated formula for blank."""
    return options.also_missing([UNCALCULATED])


def _key_fields(question: Question) -> dict[str, object]:
    fields = question.model_dump(mode="json", include=_FIELDS, exclude_none=True)
    fields |= {name: fold(getattr(question, name) or "") for name in _COLUMN_FIELDS}
    return fields | {
        "advantaged": sorted(set(map(fold, question.advantaged))),
        "groups": [fold(str(it)) for it in question.groups],
    }


def _fingerprints(table: Table, question: Question) -> Iterator[str]:
    """Each digest that format 1 may have made of the question's columns."""
    readings = []
    for name in filter(None, (getattr(question, field) for field in _COLUMN_FIELDS)):
        if name == question.sensitive:
            codes, values = table.column(name).categories()
            readings.append([repr(values).encode() + codes.tobytes()])
        else:
            readings.append(_number_readings(table.column(name)))
    return (hashlib.sha256(b"".join(parts)).hexdigest() for parts in itertools.product(*readings))


def _number_readings(column: Column) -> list[bytes]:
    """A column's bytes under each decimal mark that format 1 may have chosen.

    It took the mark that any cell proved, else the stated one, and else one that other rows suggested.
    """
    dialect = column.dialect
    cells = [None if dialect.lacks_quantity(it) else read_cell(NUMBER, it) for it in column.cells.to_pylist()]
    marks = [mark for mark in NUMBER.options if all(it is None or mark in it for it in cells)]
    if (binding := dialect.binding(NUMBER, column.name)) in marks:
        marks = [binding]
    readings = []
    for mark in marks:
        values = np.array([-np.inf if it is None else it[mark] for it in cells])
        markers = [read_cell(NUMBER, marker).get(mark, np.nan) for marker in dialect.missing_numbers]
        readings.append(np.where(np.isin(values, markers), -np.inf, values).take(column.codes).tobytes())
    return readings
