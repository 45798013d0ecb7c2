"""Groups made from a number, such as age under 40, from 40 to under 62, and 62 and over."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from evenhand_core.training.job import MAX_GROUPS


def _by_column(given: object) -> object:
    """Accept the command's "age=40,62", or a list of those, beside a job file's { age = [40, 62] }."""
    if isinstance(given, Mapping):
        return {name: cuts if isinstance(cuts, list | tuple) else [cuts] for name, cuts in given.items()}
    bands: dict[str, list[str]] = {}
    for text in given if isinstance(given, list | tuple) else [given]:
        name, _, cuts = str(text).rpartition("=")
        if not name.strip():
            raise ValueError(f"write {text!r} as COLUMN=40,62: a column, and where its bands begin")
        bands.setdefault(name.strip(), []).extend(cuts.split(","))
    return bands


def _rising(cuts: tuple[float, ...]) -> tuple[float, ...]:
    if list(cuts) != sorted(set(cuts)):
        raise ValueError("the numbers must rise; write 30000, not 30,000")
    return cuts


Cuts = Annotated[tuple[float, ...], Field(min_length=1, max_length=MAX_GROUPS - 1), AfterValidator(_rising)]
Bands = Annotated[dict[str, Cuts], BeforeValidator(_by_column)]


def band_names(cuts: tuple[float, ...]) -> tuple[str, ...]:
    """Name the bands. Each cut belongs to the band above it."""
    texts = [f"{cut:.15g}" for cut in cuts]
    return (
        f"under {texts[0]}",
        *(f"{low} to under {high}" for low, high in pairwise(texts)),
        f"{texts[-1]} and over",
    )
