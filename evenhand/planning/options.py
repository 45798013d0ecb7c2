"""Keyword options, and how they are laid over a job file or a stored plan's terms."""

from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from evenhand.keywords import given_options
from evenhand_core.documents import read_toml
from evenhand_core.errors import InputError
from evenhand_core.planning.job import PlanJob, in_sections
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms

PLAN_OPTIONS = (*Question.model_fields, *Terms.model_fields, "seed", "forecast")
# Giving the first of a pair replaces an earlier choice of the second.
_REPLACES = [
    ("max_gap_per_resident", "fairness_lambda"),
    ("fairness_lambda", "max_gap_per_resident"),
    ("fairness_lambda", "max_unmet"),
    ("epsilon", "no_privacy"),
    ("income", "income_ratio"),
    ("income_ratio", "income"),
    ("factors", "rule"),
    ("factors", "max_unmet"),
    ("factor_weight", "rule"),
    ("factor_weight", "max_unmet"),
]


def build_job(file: Path | None, options: Mapping[str, Any]) -> PlanJob:
    fields = in_sections(read_toml(file) if file else {})
    given = given_options(options, PLAN_OPTIONS)
    if given.get("no_privacy") and "epsilon" in given:
        raise InputError("Give --epsilon or --no-privacy, not both.")
    for section, model in (("residents", Question), ("allocation", Terms)):
        if isinstance(earlier := fields[section], dict):
            fields[section] = _laid_over(
                earlier, {name: given.pop(name) for name in model.model_fields if name in given}
            )
    if not file:
        if not (fields["allocation"].get("factors") or "income_ratio" in fields["residents"]):
            _require(fields["residents"], "income", "poverty_line")
        _require(fields["allocation"], "budget")
    return PlanJob.checked(fields | given, str(file or "The plan"))


def build_terms(earlier: Mapping[str, Any], *changes: dict[str, Any]) -> Terms:
    """Lay each set of changes over the terms before it."""
    fields = reduce(_laid_over, changes, dict(earlier))
    _require(fields, "budget")
    return Terms.checked(fields, "The allocation")


def _laid_over(earlier: Mapping[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    replaced = {second for first, second in _REPLACES if first in given}
    if "rule" in given:
        replaced |= {"max_unmet"} if given["rule"] == "shares" else {"factors"}
    return {name: value for name, value in earlier.items() if name not in replaced} | given


def _require(fields: Mapping[str, Any], *names: str) -> None:
    if absent := [f"--{name.replace('_', '-')}" for name in names if name not in fields]:
        raise InputError(f"A plan needs {' and '.join(absent)}.")
