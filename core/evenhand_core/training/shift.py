"""Whether a table's columns still mean what they meant in training.

A column on another scale, or mostly unknown, has *shifted*, and decisions on it would be wrong. One that
has only moved, as years and prices do, has *drifted*, and is scored and reported.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from evenhand_core.documents import Document
from evenhand_core.errors import InputError
from evenhand_core.tables import Table
from evenhand_core.training import Floats
from evenhand_core.training.drift import Distribution
from evenhand_core.training.encoding import Encoding, index_in, numeric_values
from evenhand_core.training.job import InputColumn

ENOUGH_ROWS = 20
"""Fewer rows may differ from training by chance, so only a value that is wildly out counts against them."""
_SAMPLE_ROWS = 4096  # Of each batch.


class InputProfile(Document):
    """How an input looked in training."""

    unknown: float = 0
    """The share of rows in which it was missing, or none of its listed categories."""
    typical_size: float | None = None
    """For a number, the median size of its values other than zero."""
    sites_lacking: int = 0
    distribution: Distribution | None = None


@dataclass(frozen=True)
class Finding:
    column: str
    text: str
    is_shift: bool


@dataclass
class ShiftCheck:
    """Counts what it is shown, batch by batch. A run of format 1 has no profiles, and only its knots tell."""

    encoding: Encoding
    profiles: Mapping[str, InputProfile]
    _counts: dict[str, Counter[str]] = field(default_factory=dict)

    def add(self, table: Table) -> None:
        if table.rows > _SAMPLE_ROWS:
            table = table.take(np.random.default_rng(0).choice(table.rows, _SAMPLE_ROWS, replace=False))
        for column in self.encoding.job.columns:
            counts = self._counts.setdefault(column.name, Counter())
            if column.kind == "category":
                places = index_in(table.column(column.name), column.categories, unlisted=-1, missing=-2)
                counts.update(
                    rows=len(places), unlisted=int((places == -1).sum()), blank=int((places == -2).sum())
                )
            else:
                knots = self.encoding.knots_by_name[column.name]
                counts.update(self._counted(column, numeric_values(table, column, knots), knots))

    def findings(self) -> list[Finding]:
        return [
            finding
            for name, counts in self._counts.items()
            for finding in [*self._of_unknown(name, counts), *_of_scale(name, counts)][:1]
        ]

    def conclude(self, table: str, *, allow_shift: bool) -> list[Finding]:
        """Refuse a shift unless it is allowed, and return all that there is to report."""
        found = self.findings()
        if (shifts := [it.text for it in found if it.is_shift]) and not allow_shift:
            raise shift_error(f"{table} is unlike the training rows.", *shifts[:5])
        return found

    def _counted(self, column: InputColumn, values: Floats, knots: tuple[float, ...]) -> dict[str, int]:
        present = values[~np.isnan(values)]
        counts = {
            "rows": len(values),
            "blank": len(values) - len(present),
            "outside": int(((present < knots[0]) | (present > knots[-1])).sum()),
        }
        trained = np.abs([knot for knot in knots if knot])
        if column.kind == "date" or not len(trained):
            return counts
        sizes, profile = np.abs(present[present != 0]), self.profiles.get(column.name)
        typical = (profile and profile.typical_size) or np.median(trained)
        # Where training had zero or both signs, no size is too small to have occurred.
        least, most = trained.min() * (knots[0] > 0 or knots[-1] < 0), trained.max()
        larger, smaller = (sizes > most) & (sizes > 2 * typical), (sizes < least) & (sizes < typical / 2)
        if profile and len(knots) > 8:  # A wide column can move tenfold and still lie within its range.
            larger, smaller = larger | (sizes > 8 * typical), smaller | (sizes < typical / 8)
        return counts | {
            "sized": len(sizes),
            "larger": int(larger.sum()),
            "smaller": int(smaller.sum()),
            "far larger": int((sizes > 10 * most).sum()),
            "far smaller": int((sizes < least / 10).sum()),
        }

    def _of_unknown(self, name: str, counts: Counter[str]) -> Iterator[Finding]:
        profile, share = self.profiles.get(name), (counts["unlisted"] + counts["blank"]) / counts["rows"]
        if profile is None and counts["blank"] < counts["rows"]:  # Blanks may have been usual in training.
            share = counts["unlisted"] / counts["rows"]
        usual = profile.unknown if profile else 0
        if counts["rows"] >= ENOUGH_ROWS and share > usual + 0.2:
            what = "blank" if counts["blank"] > counts["unlisted"] else "new to the model"
            text = f"{share:.0%} of the values of {name!r} are {what}"
            text += f", against {usual:.0%} blank or unlisted in training." if profile else "."
            is_shift = share > (max(0.5, usual + 0.4) if profile else 0.9)
            yield Finding(
                name, text, is_shift and not (profile and profile.sites_lacking and what == "blank")
            )


def shift_error(*sentences: str) -> InputError:
    advice = "Correct that, or go on regardless with --allow-shift (in Python, allow_shift=True)."
    return InputError(" ".join([*sentences, advice]))


def _of_scale(name: str, counts: Counter[str]) -> Iterator[Finding]:
    sized = counts["sized"]
    for way in ("larger", "smaller"):
        wild = counts[f"far {way}"]
        if (
            wild > sized / 2
            or wild > max(sized / 5, ENOUGH_ROWS)
            or (sized >= ENOUGH_ROWS and counts[way] > sized / 2)
        ):
            yield Finding(
                name, f"The values of {name!r} are far {way} than in training, as if in another unit.", True
            )
    if counts["rows"] >= ENOUGH_ROWS and (outside := counts["outside"] / counts["rows"]) > 0.2:
        text = (
            f"{outside:.0%} of the values of {name!r} lie beyond those in training, and count as the nearest."
        )
        yield Finding(name, text, False)
