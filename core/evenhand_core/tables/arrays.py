"""Moves between Arrow and NumPy through raw buffers, because Arrow's own conversions import pandas.

That import would add about 0.3 s and 30 MB to every command, and to each community of a local plan.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Arrow: TypeAlias = Any
"""An Arrow array. The library has no type annotations."""

CODED_TEXT = pa.dictionary(pa.int32(), pa.string())


def from_strings(texts: Sequence[str]) -> Arrow:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def from_numpy(values: NDArray[Any]) -> Arrow:
    if values.dtype == np.bool_:
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def to_numpy(values: Arrow) -> NDArray[Any]:
    """A view of numbers or booleans that hold no nulls."""
    if values.type == pa.bool_():
        return to_numpy(values.cast(pa.uint8())).view(np.bool_)
    return np.from_dlpack(values)


def scalar(text: str) -> Arrow:
    return from_strings([text])[0]


def matches(texts: Arrow, pattern: str) -> NDArray[np.bool_]:
    return to_numpy(pc.match_substring_regex(texts, pattern))


def literally(text: str) -> str:
    """A pattern that matches `text`, in Arrow's dialect of regular expressions."""
    return "".join(f"\\x{{{ord(letter):x}}}" for letter in text)


def select(values: Arrow, mask: NDArray[np.bool_]) -> Arrow:
    return values.filter(from_numpy(mask))
