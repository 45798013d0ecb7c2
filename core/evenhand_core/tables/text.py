"""How spellings are compared, and the options that settle an ambiguous file. Quick to import."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from evenhand_core.errors import InputError
from evenhand_core.options import Option, comma_separated

MISSING = frozenset({"", "?"})
"""Folded cells that are missing in every column."""

NO_QUANTITY = frozenset(
    {"na", "n/a", "n.a", "#n/a", "<na>", "nan", "nat", "null", "none", "n", "\\n"}
) | frozenset({"-", "--", "–", "—", ".", "..", "..."})
"""Folded cells that are missing among numbers and dates, and ordinary categories elsewhere."""

FORMULA_START = r"\s*[=+\-@]"
"""What makes a spreadsheet run a cell. The writer puts an apostrophe before it, and the reader removes it."""

_INVISIBLE = dict.fromkeys(map(ord, "\x00\xad\u200b\u200e\u200f\u2060\ufeff"))
_WHOLE = re.compile(r"(-?[0-9]+)(?:\.0+|,(?!000$)0+)")
_DECIMAL_COMMA = re.compile(r"-?[0-9]+,[0-9]{1,2}")
_SCIENTIFIC = re.compile(r"-?[0-9](?:\.[0-9]+)?e[+-][0-9]{1,2}")


@dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say about itself."""

    columns: Annotated[
        tuple[str, ...], Option("A,B,...", "Header for a file that has none.", parse=comma_separated)
    ] = ()
    missing: Annotated[tuple[str, ...], Option("TEXT", 'A cell that means "no value". Repeatable.')] = ()
    decimal: Annotated[str | None, Option(".|,", "The decimal mark of every number.")] = None
    day_first: Annotated[
        bool | None, Option("", "The order in every date like 01/02/2024.", "--day-first/--month-first")
    ] = None
    encoding: Annotated[str | None, Option("NAME", "Text encoding, if not UTF-8.")] = None
    sheet: Annotated[str | None, Option("NAME", "Sheet of a workbook that has several.")] = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")

    def also_missing(self, markers: Iterable[str]) -> "ReadOptions":
        return replace(self, missing=(*self.missing, *markers))


def tidy(text: str) -> str:
    """`text` in one Unicode form, without invisible characters or stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", text.translate(_INVISIBLE)).split())


def fold(text: str) -> str:
    """The spelling under which headers, labels, groups and categories are compared.

    It ignores letter case, stray spaces, Unicode form and a final full stop, and "1.0" and "1,0" are "1".
    Digits never pass through a float, and "007" or "1.10" stay as they are, so codes do not collide.
    """
    text = tidy(tidy(text).casefold())
    text = text.rstrip(". ") or text
    if not text[-1:].isdigit():
        return text
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    if _DECIMAL_COMMA.fullmatch(text):
        return text.replace(",", ".")
    if _SCIENTIFIC.fullmatch(text):
        plain = format(Decimal(text), "f")
        return plain.rstrip("0").rstrip(".") if "." in plain else plain
    return text


@lru_cache(maxsize=2**13)  # Finding a header asks about the same names for every row that it tries.
def loosely(header: str) -> str:
    """A folded header in which spaces, underscores, hyphens and dots are alike."""
    return re.sub(r"[ _.\-]+", " ", fold(header)).strip()


def table_name(path: Path) -> str:
    """A file's name without its extensions: st.louis.csv.gz is st.louis."""
    packed = path.suffix.lower() in (".gz", ".bz2", ".xz", ".zst", ".zip")
    return Path(path.stem).stem if packed else path.stem
