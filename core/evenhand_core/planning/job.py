"""The public description of a plan, which joins its question and its terms."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from evenhand_core.documents import Document
from evenhand_core.options import Option
from evenhand_core.planning.conditions import spelling_of
from evenhand_core.planning.fields import Text
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms

MAX_COMMUNITIES = 500


class PlanJob(Document):
    kind: Literal["plan"] = "plan"
    communities: Annotated[tuple[Text, ...], Field(max_length=MAX_COMMUNITIES)] = ()
    """Who takes part. Empty means every community of the federation."""
    allocation: Terms
    residents: Question
    seed: Annotated[int, Field(ge=0, lt=2**32), Option("N", "Seeds the intervals, never the noise.")] = 0
    """It never reaches a community."""
    allow_no_advantaged: bool = False
    """Go on even if the advantaged group seems empty everywhere, which usually means a mistyped name."""
    wait_seconds: Annotated[float, Field(gt=0, le=7 * 86400)] = 600.0
    """How long to wait without any new release before a resumable stop."""
    forecast: Annotated[bool, Option("", "Show the noise to expect, and spend nothing.")] = False

    @model_validator(mode="before")
    @classmethod
    def _gathered(cls, fields: Any) -> Any:
        """Move a job file's [[factors]] and [[attributes]] into their sections, and settle the rule."""
        if not isinstance(fields, Mapping):
            return fields
        fields = in_sections(fields)
        residents, terms = fields["residents"], fields["allocation"]
        if (
            isinstance(residents, Mapping)
            and isinstance(terms, Mapping)
            and not residents.get("poverty_line")
        ):
            fields["allocation"] = {"rule": "shares", **terms}
        return fields

    @field_validator("residents", mode="before")
    @classmethod
    def _with_counts(cls, residents: Any, info: ValidationInfo) -> Any:
        """Ask communities for what the formula counts, in an order that no name or weight changes."""
        residents = residents.plain() if isinstance(residents, Question) else residents
        if not isinstance(residents, Mapping) or "allocation" not in info.data:
            return residents
        factors = info.data["allocation"].factors
        counts = {spelling_of(it.where): it.where for it in factors if it.where}
        return {
            **residents,
            "counts": [counts[spelling] for spelling in sorted(counts)],
            "need_is_factor": bool(counts) and any(it.is_need for it in factors),
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_measured_need(self.residents, self.allocation)
        return self


def in_sections(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Copy a job file's fields, with its factors under `allocation` and its attributes under `residents`."""
    fields = {"residents": {}, "allocation": {}, **fields}
    for key, section in (("factors", "allocation"), ("attributes", "residents")):
        if key in fields and isinstance(fields[section], Mapping):
            fields[section] = {**fields[section], key: fields.pop(key)}
    return fields


def require_measured_need(question: Question, terms: Terms) -> None:
    """Raise ValueError if the terms use a need that the question does not measure."""
    if any(it.is_need for it in terms.formula) and not question.income_column:
        raise ValueError("to divide by need, a plan needs --income and --poverty-line, or --income-ratio")
    if terms.rule != "shares" and not question.poverty_line:
        raise ValueError(
            f"the rule {terms.rule} needs need in dollars: give --poverty-line, or --rule shares"
        )
