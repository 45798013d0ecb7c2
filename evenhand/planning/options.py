"""Keyword options, and how they are laid over a job file or a stored plan's terms."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from evenhand_core.documents import read_toml
from evenhand_core.errors import InputError, suggest
from evenhand_core.planning.job import PlanJob, Question, Rule, Terms


class TermOptions(TypedDict, total=False):
    """The fields of `evenhand_core.planning.job.Terms`."""

    budget: float
    rule: Rule
    max_gap_per_resident: float
    fairness_lambda: float
    two_sided: bool
    disadvantaged: Sequence[str]
    floor: float
    cap: float
    floor_share: float
    floors: Mapping[str, float]
    caps: Mapping[str, float]
    last_year: Mapping[str, float]
    compare_budgets: Sequence[float]
    max_unmet: float


class PlanOptions(TermOptions, total=False):
    """Those, the fields of `evenhand_core.planning.job.Question`, and the seed of the intervals."""

    income: str
    poverty_line: float | Sequence[float]
    household_size: str
    sensitive: str
    advantaged: str | int | Sequence[str | int]
    groups: Sequence[str | int]
    weight: str
    max_weight: float
    epsilon: float
    no_privacy: bool
    seed: int


# Giving the first of a pair replaces an earlier choice of the second.
_REPLACES = [
    ("max_gap_per_resident", "fairness_lambda"),
    ("fairness_lambda", "max_gap_per_resident"),
    ("fairness_lambda", "max_unmet"),
    ("epsilon", "no_privacy"),
]


def build_job(file: Path | None, options: Mapping[str, Any]) -> PlanJob:
    fields = read_toml(file) if file else {}
    given = _known(options, PlanOptions.__annotations__)
    if given.get("no_privacy") and "epsilon" in given:
        raise InputError("Give --epsilon or --no-privacy, not both.")
    for section, model in (("residents", Question), ("allocation", Terms)):
        if isinstance(earlier := fields.get(section, {}), dict):
            fields[section] = _laid_over(
                earlier, {name: given.pop(name) for name in model.model_fields if name in given}
            )
    if not file:
        _require(fields["residents"], "income", "poverty_line")
        _require(fields["allocation"], "budget")
    return PlanJob.checked(fields | given, str(file or "The plan"))


def build_terms(earlier: Mapping[str, Any], options: Mapping[str, Any]) -> Terms:
    fields = _laid_over(earlier, _known(options, TermOptions.__annotations__))
    _require(fields, "budget")
    return Terms.checked(fields, "The allocation")


def _known(options: Mapping[str, Any], names: Mapping[str, object]) -> dict[str, Any]:
    for name in options.keys() - names:
        raise InputError(f"There is no option {name!r}. {suggest(name, names)}")
    return {name: value for name, value in options.items() if value is not None}


def _laid_over(earlier: Mapping[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    replaced = {second for first, second in _REPLACES if first in given}
    return {name: value for name, value in earlier.items() if name not in replaced} | given


def _require(fields: Mapping[str, Any], *names: str) -> None:
    if absent := [f"--{name.replace('_', '-')}" for name in names if name not in fields]:
        raise InputError(f"A plan needs {' and '.join(absent)}.")
