"""A plan with its generators, and the folder that stores it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import ValidationError

from evenhand.reports.plan import plan_page
from evenhand_core.errors import InputError
from evenhand_core.files import require_free, staged, write_folder
from evenhand_core.planning.generator import MAX_GENERATOR_BYTES, read_generator
from evenhand_core.planning.job import Question, Terms
from evenhand_core.tables import write_csv
from evenhand_planner.estimates import estimate
from evenhand_planner.result import RESULT, Plan, generator_file

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_RESULT_BYTES = 256 << 20


@dataclass(frozen=True)
class GrantPlan:
    result: Plan
    generators: tuple[bytes, ...] = field(default=(), repr=False)
    """In the order of the result's communities, or none for a plan from a ready table."""
    notes: tuple[str, ...] = ()
    """For the person who holds the residents' files. They are exact, so they are never saved."""

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        """From what the planner returns."""
        result = Plan.model_validate_json(files[RESULT])
        return cls(result, tuple(files[generator_file(index)] for index in range(len(result.communities))))

    @property
    def grants(self) -> dict[str, float]:
        return {it.name: it.grant for it in self.result.communities}

    def to_frame(self) -> "DataFrame":
        """One row per community, with every field of the result."""
        from pandas import DataFrame

        return DataFrame([it.model_dump() for it in self.result.communities]).set_index("name")

    def save(self, out: Path | str) -> None:
        """Write the whole folder or nothing. A folder that already holds this very plan is left as it is."""
        out, result, rows = Path(out), self.result.to_bytes(), self.result.communities
        if (out / RESULT).is_file() and (out / RESULT).read_bytes() == result:
            return
        require_free(out)
        names = [it.name for it in rows]
        allocation: dict[str, Sequence[object]] = {
            "community": names,
            "population": [f"{it.population:.15g}" for it in rows],
            "need": [f"{it.need:.2f}" for it in rows],
            "disadvantaged": [
                None if it.disadvantaged is None else str(it.disadvantaged).lower() for it in rows
            ],
            "grant": [f"{it.grant:.2f}" for it in rows],
        }
        intervals = {
            "community": names,
            "need_low": [f"{it.need_interval[0]:.2f}" for it in rows],
            "need_high": [f"{it.need_interval[1]:.2f}" for it in rows],
            "grant_low": [f"{it.grant_interval[0]:.2f}" for it in rows],
            "grant_high": [f"{it.grant_interval[1]:.2f}" for it in rows],
            "class_uncertain": [str(it.class_uncertain).lower() for it in rows],
        }
        files = {generator_file(index): content for index, content in enumerate(self.generators)}
        with staged(out) as draft:
            write_folder(draft, files | {RESULT: result, "report.html": plan_page(self.result).encode()})
            write_csv(draft / "allocation.csv", [allocation])
            write_csv(draft / "intervals.csv", [intervals])


def load_plan(folder: Path | str) -> GrantPlan:
    """Read a plan folder, and check that each generator is whole and gives the stored estimate."""
    folder = Path(folder)
    result = _read_result(folder)
    if not result.question:
        return GrantPlan(result)
    generators = []
    for index, stored in enumerate(result.communities):
        content = _read(folder / generator_file(index), MAX_GENERATOR_BYTES)
        generator = read_generator(content, len(result.question.group_names), stored.name)
        found = estimate(stored.name, generator, result.question)
        if found.population != stored.population or not math.isclose(found.need, stored.need, abs_tol=0.02):
            raise InputError(
                f"The generator of {stored.name!r} does not match {folder / RESULT}: one was changed."
            )
        generators.append(content)
    return GrantPlan(result, tuple(generators))


def require_room(out: Path, question: Question, terms: Terms) -> None:
    """Refuse, before any privacy is spent, a folder that holds anything but a plan of the same job."""
    try:
        earlier = _read_result(out)
    except InputError:
        earlier = None
    if not earlier or (earlier.question, earlier.terms) != (question, terms):
        require_free(out)


def _read_result(folder: Path) -> Plan:
    try:
        return Plan.model_validate_json(_read(folder / RESULT, MAX_RESULT_BYTES))
    except ValidationError:
        raise InputError(f"{folder / RESULT} is damaged, or is not a plan of format 1.") from None


def _read(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit:,} bytes.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Is this a whole plan folder?") from None
