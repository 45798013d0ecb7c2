"""A plan with its generators, and the folder that stores it."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from evenhand.planning.spreadsheets import write_spreadsheets
from evenhand.reports.plan import plan_page
from evenhand_core.errors import InputError
from evenhand_core.files import require_free, staged, write_folder
from evenhand_core.planning.generator import max_generator_bytes, read_generator
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms
from evenhand_planner.estimates import estimate
from evenhand_planner.format1 import Format1Plan
from evenhand_planner.result import RESULT, Estimate, Plan, generator_file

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
        return cls(*_opened(lambda name, _: files[name], RESULT))

    @property
    def grants(self) -> dict[str, float]:
        return {it.name: it.grant for it in self.result.communities}

    def to_frame(self) -> "DataFrame":
        """One row per community, with every field of the result."""
        from pandas import DataFrame

        return DataFrame([it.model_dump() for it in self.result.communities]).set_index("name")

    def save(self, out: Path | str) -> None:
        """Write the whole folder or nothing. A folder that already holds this very plan is left as it is."""
        out = Path(out)
        if (earlier := _plan_in(out)) and _essence(earlier) == _essence(self):
            return
        require_free(out)
        files = {generator_file(index): content for index, content in enumerate(self.generators)}
        files |= {RESULT: self.result.to_bytes(), "report.html": plan_page(self.result).encode()}
        with staged(out) as draft:
            write_folder(draft, files)
            write_spreadsheets(draft, self.result)


def load_plan(folder: Path | str) -> GrantPlan:
    """Read a plan folder, and check that each generator is whole and is the one behind the plan."""
    folder = Path(folder)
    return GrantPlan(*_opened(lambda name, limit: _read(folder / name, limit), str(folder / RESULT)))


def as_plan(source: GrantPlan | Path | str) -> GrantPlan:
    return source if isinstance(source, GrantPlan) else load_plan(source)


def estimates_from(
    names: Sequence[str],
    generators: Sequence[bytes],
    question: Question,
    terms: Terms,
    poverty_line: float | None = None,
) -> list[Estimate]:
    return [
        estimate(name, read_generator(content, question, name), question, terms, poverty_line)
        for name, content in zip(names, generators, strict=True)
    ]


def require_room(out: Path, question: Question, terms: Terms) -> None:
    """Refuse, before any privacy is spent, a folder that holds anything but a plan of the same job."""
    earlier = _plan_in(out)
    if not earlier or (earlier.result.question, earlier.result.terms) != (question, terms):
        require_free(out)


def _opened(read: Callable[[str, int], bytes], source: str) -> tuple[Plan, tuple[bytes, ...]]:
    """Read a result of either format and its generators. `read` takes a file's name and its largest size."""
    content = read(RESULT, MAX_RESULT_BYTES)
    try:
        fields = json.loads(content)
        stored = (Format1Plan if dict(fields).get("format") == 1 else Plan).model_validate(fields)
    except (ValueError, TypeError, RecursionError):
        raise InputError(f"{source} is damaged, or is not a plan of format 1 or 2.") from None
    generators: tuple[bytes, ...] = ()
    estimates = []
    if question := stored.question:
        names = [it.name for it in stored.communities]
        generators = tuple(
            read(generator_file(index), max_generator_bytes(question)) for index in range(len(names))
        )
        line = stored.poverty_line if isinstance(stored, Plan) else None
        estimates = estimates_from(names, generators, question, stored.terms, line)
    plan = stored if isinstance(stored, Plan) else stored.migrated(estimates)
    for found, own in zip(estimates, plan.communities, strict=False):
        is_same = found.generator_sha256 == own.generator_sha256 and (
            own.released_population or _agree(found, own)
        )
        if not is_same:
            raise InputError(f"The generator of {own.name!r} does not match {source}: one was changed.")
    return plan, generators


def _agree(found: Estimate, stored: Estimate) -> bool:
    needs = found.need or 0, stored.need or 0
    return found.population == stored.population and math.isclose(*needs, abs_tol=0.02)


def _essence(plan: GrantPlan) -> object:
    """What makes two plans the same one, though the ledgers may have spent more in between."""
    result = plan.result
    figures = [
        (it.name, it.population, it.need, it.counts, it.disadvantaged, it.grant) for it in result.communities
    ]
    return result.question, result.terms, result.seed, result.poverty_line, figures


def _plan_in(folder: Path) -> GrantPlan | None:
    try:
        return load_plan(folder)
    except InputError:
        return None


def _read(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit:,} bytes.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Is this a whole plan folder?") from None
