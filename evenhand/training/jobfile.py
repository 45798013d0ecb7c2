"""job.toml as people write it: settings, and one list of columns that includes the label and the groups."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Self

import tomli_w
from pydantic import Field, model_validator

from evenhand.training.bands import Bands
from evenhand.training.groups import sensitive_columns
from evenhand_core.errors import InputError, suggest
from evenhand_core.options import Option, comma_separated
from evenhand_core.tables.text import fold, loosely
from evenhand_core.training.job import InputColumn, TrainJob
from evenhand_core.training.settings import DEFAULT_MAX_GAP, Settings, Texts

_HEAD = """\
# An Evenhand training job. Every participant can read this file, so review the categories
# below before you share it. docs/training-reference.md lists every setting.
"""
_EXAMPLES = {"label": '"COLUMN"', "positive": '"VALUE"', "sensitive": '["COLUMN"]'}


def named(columns: Iterable[InputColumn], name: str) -> InputColumn:
    known = {column.name: column for column in columns}
    for spell in (fold, loosely):
        for column in known.values():
            if spell(column.name) == spell(name):
                return column
    raise InputError(f"There is no column {name!r}. {suggest(name, known)}")


def spelled(column: InputColumn, value: str) -> str:
    """The column's own spelling of a value that the user typed."""
    for category in column.categories:
        if fold(category) == fold(value):
            return category
    raise InputError(
        f"The value {value!r} never occurs in {column.name!r}. {suggest(value, column.categories)}"
    )


class JobFile(Settings):
    sensitive: Annotated[
        Texts, Option("COLUMN[,COLUMN]", "What makes the groups; several intersect.", parse=comma_separated)
    ] = ()
    band: Annotated[
        Bands, Option("COLUMN=40,62", "Make groups from a number, cut at these values. Repeatable.")
    ] = Field(default_factory=dict)
    advantaged: Annotated[Texts, Option("VALUE", "Compare these groups with everyone else. Repeatable.")] = ()
    ignore: Annotated[
        Texts, Option("COLUMN[,COLUMN]", "Not an input. Repeatable.", parse=comma_separated)
    ] = ()
    category: Annotated[
        Texts,
        Option("COLUMN[,COLUMN]", "Its values are codes, not amounts. Repeatable.", parse=comma_separated),
    ] = ()
    number: Annotated[
        Texts,
        Option("COLUMN[,COLUMN]", "Its values are amounts, not codes. Repeatable.", parse=comma_separated),
    ] = ()
    use_sensitive: Annotated[bool, Option("", "Make the sensitive columns inputs.")] = False
    columns: tuple[InputColumn, ...] = ()

    @model_validator(mode="after")
    def _has_groups(self) -> Self:
        if not self.sensitive and not self.band:
            raise ValueError("say what makes the groups, with sensitive or band")
        return self

    @property
    def listed_groups(self) -> list[str]:
        """The sensitive columns whose own values are the groups, which are those without bands."""
        return [name for name in self.sensitive if name and loosely(name) not in map(loosely, self.band)]

    @property
    def named_columns(self) -> list[str]:
        """The columns that every table must have, whatever the inputs turn out to be."""
        return [self.label, *self.sensitive, *self.band, *filter(None, [self.person, self.time])]

    def kind_of(self, column: str) -> str | None:
        """Return the kind that the user gave a column, if any."""
        kinds = {"category": self.category, "number": self.number}
        return next((kind for kind, names in kinds.items() if loosely(column) in map(loosely, names)), None)

    def resolve(self) -> TrainJob:
        """Work out the job that participants get: its inputs, groups, outcomes and limit."""
        if not self.columns:
            raise InputError("The job lists no columns. Draft them from a file with `evenhand init`.")
        unlisted = self.left_out.keys() - {it.name for it in self.columns}
        known = [*self.columns, *(InputColumn(name=name, kind="category") for name in sorted(unlisted))]
        label = named(self.columns, self.label)
        cuts = {named(known, name).name: cuts for name, cuts in self.band.items()}
        sensitive = [named(known, name) for name in [*self.sensitive, *self.band]]
        if label.name in (it.name for it in sensitive):
            raise InputError(f"{label.name!r} cannot be both the label and a sensitive column.")
        self._require_drafted_so(known)
        left_out = {name: why for name, why in self.left_out.items() if not self.keeps(name)}
        left_out |= {named(known, it).name: "ignored" for it in self.ignore}
        left_out |= {it.name: "sensitive" for it in sensitive if not self.use_sensitive}
        for name, role in ((self.person, "the person"), (self.time, "the time")):
            left_out |= {it.name: role for it in known if name and loosely(it.name) == loosely(name)}
        inputs = [it for it in self.columns if it != label and it.name not in left_out]
        if not inputs:
            raise InputError(f"No column is left to learn from. Left out: {describe_left_out(left_out)}.")
        fields = self.model_dump(include=set(Settings.model_fields)) | self._outcomes(label)
        fields |= {
            "left_out": left_out,
            "stand_ins": {it.name: self.stand_ins[it.name] for it in inputs if it.name in self.stand_ins},
            "sensitive": sensitive_columns(sensitive, cuts, self.advantaged),
            "increasing": [named(known, it).name for it in self.increasing],
            "decreasing": [named(known, it).name for it in self.decreasing],
            "columns": list(map(self._as_input, inputs)),
        }
        if self.max_gap is None and self.min_ratio is None and self.method != "fedavg":
            fields["max_gap"] = DEFAULT_MAX_GAP
        return TrainJob.checked(fields, "The job")

    def _as_input(self, column: InputColumn) -> InputColumn:
        """Drop what only a label or a group lists, and a monotone column's common values."""
        if column.kind == "category":
            return column
        common_values = () if self.is_monotone(column.name) else column.common_values
        return column.model_copy(update={"categories": (), "common_values": common_values})

    def _require_drafted_so(self, known: Sequence[InputColumn]) -> None:
        """Refuse a setting that the listed columns contradict. Only a new draft can list other values."""
        for name in (*self.keep, *self.category, *self.number):
            column = named(known, name)
            if self.keeps(name) and loosely(name) in map(loosely, self.ignore):
                raise InputError(f"{column.name!r} cannot be both kept and ignored.")
            is_input = loosely(name) not in map(loosely, [*self.named_columns, *self.ignore])
            if is_input and (column not in self.columns or self.kind_of(name) not in (None, column.kind)):
                why = (
                    f" It was left out: {self.left_out[column.name]}." if column.name in self.left_out else ""
                )
                raise InputError(
                    f"The job does not list {column.name!r} as a {self.kind_of(name) or 'column'}.{why} "
                    "Edit its columns, or draft it again with `evenhand init`."
                )

    def _outcomes(self, label: InputColumn) -> dict[str, Any]:
        if not label.categories:
            raise InputError(f"The label {label.name!r} must have two values, listed as its categories.")
        positive = spelled(label, self.positive)
        negative = self.negative or [it for it in label.categories if it != positive]
        if not negative:
            raise InputError(f"Every row has {label.name} = {positive!r}. A classifier needs both classes.")
        if len(negative) > 1 and not self.negative:
            raise InputError(
                f"Besides {positive!r}, the label {label.name!r} has the values "
                f"{', '.join(map(repr, negative[:8]))}. "
                "Respell those that mean the same, or name each with --negative or --missing."
            )
        return {"label": label.name, "positive": positive, "negative": negative}


def describe_left_out(left_out: dict[str, str]) -> str:
    return ", ".join(f"{name} ({reason})" for name, reason in left_out.items())


def lacking_settings(fields: Mapping[str, Any]) -> list[str]:
    """Name the settings without which a job cannot run. Bands stand in for sensitive columns."""
    return [key for key in _EXAMPLES if key not in fields and not (key == "sensitive" and "band" in fields)]


def job_text(fields: dict[str, Any]) -> str:
    """A job file, with a line to fill in for each required setting that `fields` lacks."""
    blanks = "".join(f"# {key} = {_EXAMPLES[key]}\n" for key in lacking_settings(fields))
    return f"{_HEAD}\n{blanks}{tomli_w.dumps(fields)}"
