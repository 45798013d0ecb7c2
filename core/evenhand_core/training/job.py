"""A training job: the public schema and the settings. Every participant may read all of it."""

import math
from contextlib import suppress
from datetime import datetime
from itertools import pairwise, product
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from evenhand_core.documents import Document
from evenhand_core.errors import suggest
from evenhand_core.options import Option, comma_separated
from evenhand_core.tables.text import fold, loosely

MAX_COLUMNS = 500
MAX_CATEGORIES = 10_000
MAX_GROUPS = 64
MAX_SITES = 1_000
DEFAULT_MAX_GAP = 0.01
DELTA = 1e-6
"""The δ that goes with every job's ε."""
FAMILIES = {
    "network": "evenhand_core.training.network:Network",
    "scorecard": "evenhand_core.training.scorecard:Scorecard",
}
"""Each model family's name, and where its class is."""


def _as_typed(word: object) -> object:
    if not isinstance(word, str):
        return word
    return "-".join(word.lower().replace("_", " ").split()).replace("equalised", "equalized")


def _known_family(name: str) -> str:
    if name not in FAMILIES:
        raise ValueError(f"there is no family {name!r}. {suggest(name, FAMILIES)}")
    return name


def moment_in(text: str) -> float | datetime:
    """Read `holdout_after`, which is a number, or a date with or without a time."""
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    with suppress(ValueError):
        return datetime.fromisoformat(text.strip())
    raise ValueError(f"{text!r} is neither a number nor a date written like 2023-12-31")


def _as_moment(value: object) -> str | None:
    if value is None:
        return None
    moment_in(str(value))
    return str(value)


Method = Literal["fairtrade", "fedavg", "ff-smote", "agnostic-fair", "fedfb", "fairfed"]
NotionName = Literal["demographic-parity", "equal-opportunity", "equalized-odds", "face"]
Text = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, bool) else value)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(lambda it: it if isinstance(it, list | tuple) else [it])]
Numbers = Annotated[tuple[float, ...], AfterValidator(lambda it: tuple(sorted(set(it))))]


def _repeated(values: tuple[str, ...] | list[str]) -> list[str]:
    return [a for a, b in pairwise(sorted(map(fold, values))) if a == b]


class InputColumn(Document):
    name: str
    kind: Annotated[Literal["number", "date", "category"], BeforeValidator(_as_typed)]
    categories: tuple[Text, ...] = ()
    """Any value not listed is "other". For a number, they matter only if it is the label or sensitive."""
    common_values: Numbers = ()
    """Numbers that may mean something of their own, as codes and fixed amounts do, besides their size."""
    no_data: Numbers = ()
    """Numbers that stand for "no value" in this column."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if repeated := _repeated(self.categories):
            raise ValueError(f"{self.name} lists {repeated[0]!r} twice")
        if (self.common_values or self.no_data) and self.kind != "number":
            raise ValueError(f"{self.name} is not a number, so it cannot have common_values or no_data")
        return self


class SensitiveColumn(Document):
    name: str
    values: tuple[Text, ...] = Field(min_length=1)
    advantaged: tuple[Text, ...] = ()
    """If any column has these, the groups are the rows that match in every such column, and the rest."""
    cuts: tuple[float, ...] = ()
    """For a number: where each band but the first begins. The values are then the bands' names."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if repeated := _repeated(self.values):
            raise ValueError(f"{self.name} lists {repeated[0]!r} twice")
        if self.cuts and (
            len(self.values) != len(self.cuts) + 1 or list(self.cuts) != sorted(set(self.cuts))
        ):
            raise ValueError(f"the cuts of {self.name} must rise, and each band needs a name")
        if strangers := set(map(fold, self.advantaged)) - set(map(fold, self.values)):
            raise ValueError(
                f"the advantaged value {strangers.pop()!r} is not among the values of {self.name}"
            )
        return self


class Settings(Document):
    """What a job and the file that it is written in have in common."""

    kind: Literal["train"] = "train"
    label: Annotated[str, Option("COLUMN", "The column to predict.")]
    positive: Annotated[Text, Option("VALUE", "The label's value that counts as 1.")]
    negative: Annotated[Texts, Option("VALUE", "The values that count as 0, if several. Repeatable.")] = ()
    """A site refuses a label that is neither positive nor one of these."""
    favorable: Annotated[
        Text | None, Option("VALUE", "The outcome that people want, if not the positive one.")
    ] = None
    family: Annotated[
        str, BeforeValidator(_as_typed), AfterValidator(_known_family), Option("NAME", ", ".join(FAMILIES))
    ] = "network"
    increasing: Annotated[
        Texts,
        Option("COLUMN[,COLUMN]", "More of it never lowers a scorecard's score.", parse=comma_separated),
    ] = ()
    decreasing: Annotated[
        Texts,
        Option("COLUMN[,COLUMN]", "More of it never raises a scorecard's score.", parse=comma_separated),
    ] = ()
    method: Annotated[Method, BeforeValidator(_as_typed), Option("NAME", ", ".join(get_args(Method)))] = (
        "fairtrade"
    )
    notion: Annotated[
        NotionName, BeforeValidator(_as_typed), Option("NAME", ", ".join(get_args(NotionName)))
    ] = "demographic-parity"
    max_gap: Annotated[
        float | None,
        Field(gt=0, le=1),
        Option("X", f"The largest gap you accept.  [default: {DEFAULT_MAX_GAP}, or none with --min-ratio]"),
    ] = None
    min_ratio: Annotated[
        float | None,
        Field(gt=0, lt=1),
        Option("X", "The least ratio of two groups' rates: 0.8 is four fifths."),
    ] = None
    person: Annotated[str | None, Option("COLUMN", "Who each row is about, where people have several.")] = (
        None
    )
    time: Annotated[str | None, Option("COLUMN", "When each row arose, for --holdout-after.")] = None
    holdout_after: Annotated[
        str | None,
        BeforeValidator(_as_moment),
        Option("VALUE", "Report on the later rows, and train on the rest."),
    ] = None
    keep: Annotated[
        Texts,
        Option("COLUMN[,COLUMN]", "Use it, whatever it seems to be. Repeatable.", parse=comma_separated),
    ] = ()
    cost_ratio: Annotated[
        float | None, Field(ge=1e-3, le=1e3), Option("X", "The cost of a missed positive, in false alarms.")
    ] = None
    """Without it, both classes count equally."""
    selection_rate: Annotated[
        float | None,
        Field(ge=0.01, le=0.99),
        Option("X", "The share who get the wanted outcome, such as 0.85."),
    ] = None
    epsilon: Annotated[
        float | None,
        Field(ge=0.01, le=100),
        Option("X", "Train a scorecard with differential privacy at this ε."),
    ] = None
    sites_per_person: Annotated[
        int | None,
        Field(ge=1),
        Option("N", "With --epsilon and --person: the most sites that hold one person.  [default: all]"),
    ] = None
    drafted_privately: bool = False
    """Whether the columns were drafted under this job's ε, of which that took a share."""
    seed: Annotated[int, Field(ge=0, lt=2**32), Option("N", "Seeds training, never masks or keys.")] = 0
    missing: tuple[str, ...] = ()
    """More cells that mean "no value"."""
    sites: tuple[str, ...] = Field((), max_length=MAX_SITES)
    """The cohort. If empty, every site that the coordinator knows."""
    wait_seconds: float = Field(600, gt=0)
    """How long one step waits for an absent participant."""
    continue_without_lost_sites: bool = False
    """After that wait, start again with the others, if their policies consent."""
    left_out: dict[str, str] = Field(default_factory=dict)
    """Columns that are not inputs, each with the reason. For the reader only."""
    stand_ins: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=dict)
    """Inputs that say much about a group, each with the share of it that they explain. For the reader too."""

    def keeps(self, column: str) -> bool:
        return loosely(column) in map(loosely, self.keep)

    def is_monotone(self, column: str) -> bool:
        return loosely(column) in map(loosely, [*self.increasing, *self.decreasing])

    @model_validator(mode="after")
    def _has_settings_that_go_together(self) -> Self:
        for setting in ("increasing", "decreasing", "epsilon"):
            if getattr(self, setting) and self.family != "scorecard":
                raise ValueError(f"--{setting} needs --family scorecard")
        if both := set(map(loosely, self.increasing)) & set(map(loosely, self.decreasing)):
            raise ValueError(f"{both.pop()!r} cannot be both increasing and decreasing")
        if self.selection_rate and self.cost_ratio:
            raise ValueError("--selection-rate and --cost-ratio each set the threshold, so give one of them")
        if self.epsilon and self.notion == "face":
            raise ValueError("face matches rows with each other, which --epsilon cannot make private")
        if self.epsilon and self.method not in ("fairtrade", "fedavg"):
            raise ValueError(f"--epsilon works with fairtrade and fedavg, and not with {self.method}")
        if self.sites_per_person and not self.epsilon:
            raise ValueError("--sites-per-person goes with --epsilon")
        return self

    @model_validator(mode="after")
    def _has_a_whole_holdout(self) -> Self:
        if (self.time is None) != (self.holdout_after is None):
            raise ValueError("give --time and --holdout-after together")
        return self


class TrainJob(Settings):
    negative: tuple[Text, ...] = Field(min_length=1)
    sensitive: tuple[SensitiveColumn, ...] = Field(min_length=1)
    columns: tuple[InputColumn, ...] = Field(min_length=1, max_length=MAX_COLUMNS)

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        labels = [self.positive, *self.negative]
        for names in (
            labels,
            [self.label, *filter(None, [self.person]), *(column.name for column in self.columns)],
            [self.label, *filter(None, [self.person]), *(column.name for column in self.sensitive)],
            [self.label, *filter(None, [self.person, self.time])],
        ):
            if repeated := _repeated(names):
                raise ValueError(f"{repeated[0]!r} is given twice, or in two roles")
        if self.favorable is not None and fold(self.favorable) not in map(fold, labels):
            raise ValueError(f"the favorable outcome {self.favorable!r} is not one of {', '.join(labels)}")
        if (
            sum(len(column.categories) + len(column.common_values) for column in self.columns)
            > MAX_CATEGORIES
        ):
            raise ValueError(
                f"the columns have over {MAX_CATEGORIES:,} categories in all, which is the limit"
            )
        groups = 2 if self.has_advantaged else math.prod(len(column.values) for column in self.sensitive)
        if not 2 <= groups <= MAX_GROUPS:
            raise ValueError(
                f"a job needs from 2 to {MAX_GROUPS} groups, and the sensitive columns make {groups}"
            )
        if groups > 2 and (self.notion == "face" or self.method == "agnostic-fair"):
            raise ValueError("face and agnostic-fair compare two groups; name one side with --advantaged")
        if self.notion != "demographic-parity" and self.method in ("agnostic-fair", "fedfb"):
            raise ValueError(f"{self.method} works only with demographic-parity")
        return self

    @model_validator(mode="after")
    def _has_an_order_in_monotone_columns(self) -> Self:
        ordered = {it.name for it in self.columns if it.kind != "category" and not it.common_values}
        for name in (*self.increasing, *self.decreasing):
            if name not in ordered:
                raise ValueError(
                    f"{name!r} cannot be increasing or decreasing: it is no input of numbers or dates"
                )
        return self

    @classmethod
    def features_known(cls) -> set[str]:
        return super().features_known() | {f"family={name}" for name in FAMILIES}

    def features_used(self) -> set[str]:
        return super().features_used() | {f"family={self.family}"}

    @property
    def has_advantaged(self) -> bool:
        return any(column.advantaged for column in self.sensitive)

    @property
    def groups(self) -> list[str]:
        if self.has_advantaged:
            return [
                ", ".join(" or ".join(c.advantaged) for c in self.sensitive if c.advantaged),
                "everyone else",
            ]
        return [", ".join(values) for values in product(*(column.values for column in self.sensitive))]

    @property
    def wanted(self) -> int:
        """The class, 1 or 0, that people want."""
        return int(self.favorable is None or fold(self.favorable) == fold(self.positive))

    @property
    def about_selection(self) -> Self:
        """The same job under demographic parity, whose rates need no label."""
        return self.model_copy(update={"notion": "demographic-parity"})

    @property
    def wanted_name(self) -> str:
        return self.favorable or self.positive

    @property
    def inputs(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def roles(self) -> list[str]:
        """The columns that every site must have."""
        roles = [self.label, *(column.name for column in self.sensitive), self.person, self.time]
        return list(dict.fromkeys(filter(None, roles)))

    @property
    def needed(self) -> list[str]:
        """Every column that the job reads."""
        return list(dict.fromkeys([*self.roles, *self.inputs]))
