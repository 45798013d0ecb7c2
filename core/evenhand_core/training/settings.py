"""The settings of a training job, each declared once for the job file, the commands and Python."""

import math
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from evenhand_core.documents import Document
from evenhand_core.errors import suggest
from evenhand_core.options import Option, comma_separated
from evenhand_core.tables.text import loosely

MAX_SITES = 1_000
DEFAULT_MAX_GAP = 0.01
DELTA = 1e-6
"""The δ that goes with every job's ε."""
FAMILIES = {
    "network": "evenhand_core.training.network:Network",
    "scorecard": "evenhand_core.training.scorecard:Scorecard",
}
"""Each model family's name, and where its class is."""


def as_typed(word: object) -> object:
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
        str, BeforeValidator(as_typed), AfterValidator(_known_family), Option("NAME", ", ".join(FAMILIES))
    ] = "network"
    increasing: Annotated[
        Texts,
        Option("COLUMN[,COLUMN]", "More of it never lowers a scorecard's score.", parse=comma_separated),
    ] = ()
    decreasing: Annotated[
        Texts,
        Option("COLUMN[,COLUMN]", "More of it never raises a scorecard's score.", parse=comma_separated),
    ] = ()
    method: Annotated[Method, BeforeValidator(as_typed), Option("NAME", ", ".join(get_args(Method)))] = (
        "fairtrade"
    )
    notion: Annotated[
        NotionName, BeforeValidator(as_typed), Option("NAME", ", ".join(get_args(NotionName)))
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
