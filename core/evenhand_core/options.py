"""The mark that makes a setting an option of the commands, so that it is declared in one place only."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, get_args, get_origin

from evenhand_core.errors import InputError

_GROUPED = re.compile(r"\s*\$?[0-9]{1,3}(,[0-9]{3})+(\.[0-9]*)?\s*")


@dataclass(frozen=True)
class Option:
    """How the command line shows and reads a setting, as in `max_gap: Annotated[float, Option("X", ...)]`.

    The setting's type decides the rest: a bool is a flag, and a tuple may be repeated.
    """

    metavar: str
    help: str
    flag: str | None = None
    """By default, the setting's name with hyphens."""
    parse: Callable[[str], Any] | None = None
    """Reads one typed word. For a tuple it returns a list, since one word may hold several values."""


def parts_of(annotation: object) -> Iterator[object]:
    """Yield a type and all that it is built from: its containers, its members' types and its literals."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    yield origin or annotation
    for argument in arguments[:1] if origin is Annotated else arguments:
        yield from parts_of(argument)


def comma_separated(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def amount(text: str) -> float:
    """Read dollars as people type them: 5000000, 5e6 or $5,000,000."""
    try:
        return float((text.replace(",", "") if _GROUPED.fullmatch(text) else text).strip().removeprefix("$"))
    except ValueError:
        raise InputError(f"{text!r} is not an amount, such as 5000000 or 5e6.") from None


def amounts(text: str) -> list[float]:
    """Read one amount, or several with commas between."""
    parts = [text] if _GROUPED.fullmatch(text) else comma_separated(text)
    if len(parts) > 1 and any(len(part) <= 3 and part.isdecimal() for part in parts):
        raise InputError(f"{text!r} could be one amount or several. Repeat the option for each.")
    return list(map(amount, parts))
