"""The encoding as ONNX operators on raw columns, for any family to build on."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from evenhand_core.tables import fold
from evenhand_core.tables.arrays import literally
from evenhand_core.tables.dates import DATE
from evenhand_core.tables.numbers import NUMBER
from evenhand_core.tables.quantities import read_cell
from evenhand_core.tables.text import MISSING as ALWAYS_MISSING
from evenhand_core.tables.truth import TRUTHS, same_truths
from evenhand_core.training import Floats
from evenhand_core.training.encoding import FIRST_CATEGORY, MISSING, MISSING_SLOT, Encoding
from evenhand_core.training.job import InputColumn

_SPACE = r"\s\x0b\x1c-\x1f\x85\p{Z}"
_PADDING = _SPACE + r"\x00\x{200b}\x{feff}"
_PATTERN_VALUES = 128  # More in one pattern would pass the memory limit of runtimes' regular expressions.


class EncodingGraph:
    def __init__(self, encoding: Encoding, names: Mapping[str, str]) -> None:
        """`names` gives each column's input."""
        self._encoding, self._names = encoding, names
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | ArrayLike, out: str = "", **attributes: Any) -> str:
        """Append an operator. An input is the name of a value, or else a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        out = out or f"evenhand/{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [out], **attributes))
        return out

    def distinct(self, values: str) -> tuple[str, str]:
        """The distinct values, and each row's index into them."""
        names = [f"evenhand/{len(self.nodes)}/{part}" for part in ("values", "first", "codes")]
        self.nodes.append(helper.make_node("Unique", [values], names))
        return names[0], names[2]

    def _constant(self, value: ArrayLike) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"evenhand/c{len(self.constants)}"))
        return self.constants[-1].name

    def encoded_times(self, table: Floats) -> str:
        """Append the product of the encoded rows and a (slots, outputs) table, a column at a time."""
        encoding, job, parts = self._encoding, self._encoding.job, []
        knots = encoding.knots_by_name
        for column in job.columns:
            lines, name = table[encoding.spans[column.name]], self._names[column.name]
            if column.kind == "category":
                parts.append(self.add("Gather", lines, _slots(self, name, column, job.missing)))
            else:
                parts.append(
                    _interpolated(self, name, knots[column.name], lines, _markers(column, job.missing))
                )
            if column.common_values:
                slots = _value_slots(self, name, column.common_values, _markers(column, job.missing))
                parts.append(self.add("Gather", table[encoding.value_spans[column.name]], slots))
        return reduce(partial(self.add, "Add"), parts)


def _markers(column: InputColumn, missing: Iterable[str]) -> list[float]:
    readings = (read_cell(DATE if column.kind == "date" else NUMBER, marker) for marker in missing)
    return [next(iter(values.values())) for values in readings if values] + list(column.no_data)


def _interpolated(
    graph: EncodingGraph, name: str, knots: Sequence[float], lines: Floats, markers: Iterable[float]
) -> str:
    """The first knot's line of weights, plus as much of each later rise as the value has climbed."""
    values = graph.add("Unsqueeze", name, [1])
    absent = graph.add("IsNaN", values)
    for marker in markers:
        absent = graph.add("Or", absent, graph.add("Equal", values, marker))
    known = lines[: len(knots)]
    widths, rises = np.append(np.diff(knots), 1.0), np.diff(known, axis=0, append=known[-1:])
    beyond = graph.add("Sub", graph.add("Where", absent, 0.0, values), np.array(knots, np.float64))
    climbed = graph.add("Clip", graph.add("Div", beyond, widths), 0.0, 1.0)
    present = graph.add("Add", graph.add("MatMul", climbed, rises), known[0])
    return graph.add("Where", absent, lines[MISSING_SLOT], present)


def _value_slots(graph: EncodingGraph, name: str, common: Sequence[float], markers: Sequence[float]) -> str:
    """Each row's slot among the column's common values, where "other" is 0."""
    equal = graph.add("Equal", graph.add("Unsqueeze", name, [1]), np.array(common, np.float64))
    numbers = np.where(np.isin(common, markers), 0.0, np.arange(1, len(common) + 1))
    slots = graph.add("MatMul", graph.add("Cast", equal, to=TensorProto.DOUBLE), numbers)
    return graph.add("Cast", slots, to=TensorProto.INT64)


def _slots(graph: EncodingGraph, name: str, column: InputColumn, markers: Sequence[str]) -> str:
    """Each row's slot among the column's own, where "other" is 0.

    ONNX cannot fold text without a system locale, but it can match patterns. So one pattern for each binary
    digit of the slot matches the spellings of all the values whose slot has that digit.
    """
    absent = {fold(marker): marker for marker in (*sorted(ALWAYS_MISSING), *markers)}
    listed = [(MISSING, _spellings(marker)) for marker in absent.values()] + [
        (slot, _spellings(value))
        for slot, value in enumerate(column.categories, FIRST_CATEGORY)
        if fold(value) not in absent
    ]
    places = {fold(value): slot for slot, value in enumerate(column.categories, FIRST_CATEGORY)}
    truths = same_truths(TRUTHS.keys() - absent.keys(), places)
    listed = sorted([*listed, *((places[value], _spellings(truth)) for truth, value in truths.items())])
    values, codes = graph.distinct(name)
    slots: str | int = 0
    for digit in (1 << place for place in range(listed[-1][0].bit_length())):
        patterns = [pattern for slot, pattern in listed if slot & digit]
        for start in range(0, len(patterns), _PATTERN_VALUES):
            pattern = (
                f"(?i)[{_PADDING}]*(?:{'|'.join(patterns[start : start + _PATTERN_VALUES])})[{_PADDING}]*"
            )
            found = graph.add(
                "Cast", graph.add("RegexFullMatch", values, pattern=pattern), to=TensorProto.INT64
            )
            slots = graph.add("Add", slots, graph.add("Mul", found, digit))
    return graph.add("Gather", slots, codes)


def _spellings(value: str) -> str:
    """A pattern for the usual spellings that fold as `value` does."""
    folded = fold(value)
    written = {folded, value.strip().lower().rstrip(". "), folded.replace(".", ",")}
    forms = {unicodedata.normalize(form, text) for text in written for form in ("NFC", "NFD")}
    patterns = [
        f"[{_SPACE}]+".join(map(_in_any_case, form.split())) for form in sorted(forms) if fold(form) == folded
    ]
    zeros = r"(?:\.0+|,00?|,0000+)?" if re.fullmatch("-?[0-9]+", folded) else ""
    stops = f"[.{_PADDING}]*" if folded.strip(". ") else ""
    return f"(?:{'|'.join(patterns)}){zeros}{stops}"


def _in_any_case(word: str) -> str:
    """Return a pattern for a word that also matches letters such as İ and ß, which fold to several."""
    letters = _letters_that_fold_to_several()
    pieces = re.split(f"({'|'.join(map(re.escape, sorted(letters, key=len, reverse=True)))})", word)
    return "".join(
        f"(?:{literally(it)}|[{letters[it]}])" if it in letters else literally(it) for it in pieces
    )


@cache
def _letters_that_fold_to_several() -> dict[str, str]:
    """Return those letters by what they fold to. Ligatures, from U+FB00, would only bloat the patterns."""
    letters: dict[str, str] = {}
    for letter in map(chr, range(0x2000)):
        if len(letter.casefold()) > 1 and len(folded := fold(letter)) > 1:
            letters[folded] = letters.get(folded, "") + letter
    return letters
