"""How a job could single out a site's people, or the site itself, judged on that site's rows alone.

A site cannot see whether others fill a group that is small here. So smallness alone is only a warning. A job
is refused where it is also built to be narrow: from a column of many values, a thin band, or a conjunction.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand_client.site.records import check_table
from evenhand_core.errors import InputError
from evenhand_core.tables import Table, fold
from evenhand_core.training import Ints, Mask
from evenhand_core.training.cells import NO_LABEL, bands_of
from evenhand_core.training.encoding import index_in, numeric_values
from evenhand_core.training.holdout import is_later
from evenhand_core.training.job import InputColumn, SensitiveColumn, TrainJob
from evenhand_core.training.model import Model

FEW = 10
"""Fewer people than this are "a few"."""
COARSE = 12
"""A column with up to this many values, such as sex or race, cannot pick out one person by itself."""
THIN_BAND = 0.02
"""A band is thin if it holds less than this share of the people, or under half of `FEW`."""
MODEL = "model"
"""The name with which an owner allows an audited model."""
_RARE_VALUES = f"Fewer than {FEW} people here have these values. Each one's weight says something of them."


@dataclass(frozen=True)
class Finding:
    """Something for the site's owner. It quotes counts, so it never leaves the site."""

    text: str
    names: tuple[str, ...] = ()
    """What the owner must allow by name before consenting. Without any, it is only a warning."""
    heading: str = ""
    """If given, `text` is one item of a list under this, so that common warnings do not drown the rest."""


class Exposure:
    """One job on one site's rows. Making it raises any error that the rows would cause in the job."""

    def __init__(self, table: Table, job: TrainJob, counted: Mask | None = None) -> None:
        """`counted` marks the rows that go into one sum together. By default they are the labelled ones."""
        self.table, self.job = table, job
        self.labels, self.groups, self.later = check_table(table, job, needs_labels=counted is None)
        self.counted = self.labels != NO_LABEL if counted is None else counted

    @property
    def group_names(self) -> list[str]:
        """The name of each index in `groups`."""
        return [*self.job.groups, "(not listed)", "(blank)"]

    def findings(self, model: Model | None, earlier: Sequence[TrainJob]) -> list[Finding]:
        """List all that the owner should know. `earlier` holds the jobs that it has consented to before."""
        found = [*self._of_label(), *self._of_groups(), *self._of_holdout(), *self._of_person()]
        for sensitive in self.job.sensitive:
            found += self._of_sensitive(sensitive)
        for column in self.job.columns:
            found += self._of_input(column)
        for job in earlier:
            found += self._of_difference(job)
        return list(dict.fromkeys([*found, *(self._of_model(model) if model else [])]))

    def _of_label(self) -> Iterator[Finding]:
        label = self.job.label
        if few := self._few(self.counted):
            yield Finding(f"This site takes part with only {few}.", (label,))
        elif self._is_fine(label) and (few := self._few(self.labels == 1) or self._few(self.labels == 0)):
            yield Finding(f"The label {label!r} has many values, and one class of it is {few}.", (label,))

    def _of_groups(self) -> Iterator[Finding]:
        columns = self._grouping_columns
        names = tuple(column.name for column in columns)
        is_conjunction = len(columns) > (1 if self.job.has_advantaged else 2)
        for index, group in enumerate(self.group_names):
            rows = self.groups == index
            if not (few := self._few(rows)):
                continue
            if index < len(self.job.groups):
                is_aimed = is_conjunction or any(self._is_narrow(column, rows) for column in columns)
            elif group == "(blank)":
                is_aimed = any(self._is_fine(it) and (self._blanked(it) & rows).any() for it in names)
            else:
                is_aimed = any(self._is_fine(column.name) for column in columns if not column.cuts)
            if is_aimed:
                yield Finding(f"The group {group!r} singles out {few} of this site.", names)
            else:
                yield Finding(
                    f"The group {group!r} is only {few} here. Unless other sites add to it, "
                    "the coordinator learns their labels."
                )

    def _of_sensitive(self, column: SensitiveColumn) -> Iterator[Finding]:
        name = column.name
        if not column.cuts and self._is_identifier(name):
            yield Finding(f"{name!r} identifies people, and the job makes groups from it.", (name,))
        elif column in self._grouping_columns:
            places = self._places(column)[self.counted]
            sizes = np.bincount(places[places >= 0], minlength=len(column.values))
            held = 1 if sizes.max() >= 0.98 * sizes.sum() else np.count_nonzero(sizes)
            text = (
                f"This site's rows fall under {held} of the {len(sizes)} values of {name!r}. "
                "A group that no other site fills shows this site's own counts."
            )
            if not sizes.any():
                yield Finding(f"No row has a {name!r}, so the blank group shows this site's counts.", (name,))
            elif len(sizes) > 2 and (held == 1 or held * len(self.job.sites) <= len(sizes)):
                yield Finding(text, (name,))  # There are values enough for sites to have their own.
            elif held == 1:
                yield Finding(text)  # As at a clinic for women.

    def _of_input(self, column: InputColumn) -> Iterator[Finding]:
        name = column.name
        if self._is_identifier(name) if column.kind == "category" else self._numbers_the_rows(column):
            yield Finding(f"{name!r} identifies people, and the job learns from it.", (name,))
            return
        if (blanked := self._blanked(name)).any():
            left = self.table.column(name).categories()[0] >= 0
            if few := self._few(left):
                yield Finding(f"The job's missing values leave only {few} with a {name!r}.", (name,))
            elif few := self._few(blanked):
                yield Finding(f"The job's missing values set apart {few} in {name!r}.")
        if column.kind == "category":
            places = index_in(self.table.column(name), column.categories, unlisted=-1, missing=-2)
            yield from self._of_listed_values(name, column.categories, places)
        elif column.common_values:
            values, listed = numeric_values(self.table, column), np.array(column.common_values)
            places = np.where(np.isin(values, listed), np.searchsorted(listed, values), -1)
            yield from self._of_listed_values(name, [f"{it:.15g}" for it in listed], places)

    def _of_listed_values(self, name: str, values: Sequence[str], places: Ints) -> Iterator[Finding]:
        """Judge the values that get a weight of their own. A row's place is -1 if its value is not one."""
        listed = self.counted & (places >= 0)
        pairs = np.unique(places[listed].astype(np.int64) * self.table.rows + self._people[listed])
        sizes = np.bincount(pairs // self.table.rows, minlength=len(values))
        rare = [value for value, size in zip(values, sizes, strict=True) if 0 < size < FEW]
        shown = ", ".join(map(repr, rare[:3])) + f" and {len(rare) - 3:,} more" * (len(rare) > 3)
        is_mostly_unlisted = (places[self.counted] == -1).sum() > listed.sum()
        if rare and is_mostly_unlisted:
            text = f"The job passes over most values of {name!r}, but lists {shown}, which few here have."
            yield Finding(text, (name,))
        elif rare:
            yield Finding(f"{name}: {shown}", heading=_RARE_VALUES)
        elif len(values) > 2 and np.count_nonzero(sizes) == 1 and listed[self.counted].all():
            text = f"Every row has the same {name!r}. If no other site has it, it shows this site's counts."
            yield Finding(text, (name,))

    def _of_holdout(self) -> Iterator[Finding]:
        if not self.job.time:
            return
        for rows, side in ((self.later, "after"), (~self.later, "up to")):
            text = f"The rows {side} {self.job.holdout_after} are summed apart"
            if few := self._few(rows):
                yield Finding(f"{text}, and are only {few}.", (self.job.time,))
            elif self._is_thin(rows):  # They are then as good as a band.
                for index, group in enumerate(self.group_names):
                    if few := self._few(rows & (self.groups == index)):
                        yield Finding(f"{text}, and single out {few} in {group!r}.", (self.job.time,))

    def _of_person(self) -> Iterator[Finding]:
        if (person := self.job.person) and not self._names_people:
            text = f"{person!r} does not name people, and the sums would count its commonest values."
            yield Finding(text, (person,))

    def _of_difference(self, earlier: TrainJob) -> Iterator[Finding]:
        """Find the few rows that lie between this job's boundaries and an earlier job's."""
        text = "This job and one that you consented to divide {!r} alike but for {}, whom they give away."
        time = self.job.time
        if time and earlier.time and fold(time) == fold(earlier.time):
            try:
                moved = self.later != is_later(self.table, earlier)
            except InputError:  # The column has changed its kind since, so the jobs cannot be compared.
                moved = np.zeros(self.table.rows, bool)
            if few := self._few(moved):
                yield Finding(text.format(time, few), (time,))
        earlier_cuts = {fold(column.name): column.cuts for column in earlier.sensitive}
        for column in self.job.sensitive:
            if column.cuts and (old_cuts := earlier_cuts.get(fold(column.name))):
                values = self.table.column(column.name).numbers()
                for new in column.cuts:
                    for old in set(old_cuts) - set(column.cuts):
                        if few := self._few((values >= new) != (values >= old)):
                            yield Finding(text.format(column.name, few), (column.name,))

    def _of_model(self, model: Model) -> Iterator[Finding]:
        decisions = model.outputs(model.encode(self.table)).decisions
        if few := self._few(decisions) or self._few(~decisions):
            yield Finding(f"The model decides alike for all but {few}, whose labels it would show.", (MODEL,))

    @cached_property
    def _grouping_columns(self) -> list[SensitiveColumn]:
        return [it for it in self.job.sensitive if it.advantaged or not self.job.has_advantaged]

    @cached_property
    def _names_people(self) -> bool:
        """Whether the job has a person column, and no one value of it fills a fifth of the file."""
        if not self.job.person:
            return False
        return bool(self._value_sizes(self.job.person).max(initial=0) <= max(FEW, self.table.rows / 5))

    @cached_property
    def _people(self) -> Ints:
        """A number for each row's person, below the number of rows."""
        rows = np.arange(self.table.rows)
        if not (self.job.person and self._names_people):
            return rows
        codes = self.table.column(self.job.person).categories()[0]
        return np.unique(np.where(codes < 0, -1 - rows, codes), return_inverse=True)[1]

    def _count(self, rows: Mask) -> int:
        """Count the people who have counted rows among these."""
        return int(np.count_nonzero(np.bincount(self._people[rows & self.counted])))

    def _few(self, rows: Mask) -> str:
        """Say how many people these rows count if they are a few, and else return ""."""
        people = self._count(rows)
        return "" if not 0 < people < FEW else "1 person" if people == 1 else f"{people} people"

    def _places(self, column: SensitiveColumn) -> Ints:
        """Return each row's index among the column's values, which is negative if it has none of them."""
        cells = self.table.column(column.name)
        if not column.cuts:
            return index_in(cells, column.values, unlisted=-1, missing=-1)
        return bands_of(cells.numbers(), column)

    def _is_narrow(self, column: SensitiveColumn, rows: Mask) -> bool:
        """Whether the column picks these rows out of many values, or by a thin band."""
        if not column.cuts:
            return self._is_fine(column.name)
        places = self._places(column)
        return self._is_thin(np.isin(places, places[rows]))

    def _is_thin(self, rows: Mask) -> bool:
        return self._count(rows) < max(FEW / 2, THIN_BAND * self._count(self.counted))

    def _blanked(self, name: str) -> Mask:
        """Mark the rows whose cell the job declares to be missing."""
        column, markers = self.table.column(name), set(map(fold, self.job.missing))
        if not markers:
            return np.zeros(self.table.rows, bool)
        return np.array([fold(cell) in markers for cell in column.cells.to_pylist()], bool)[column.codes]

    def _value_sizes(self, name: str) -> Ints:
        """Count the rows of each value, with those that the job calls missing, since it could call any so."""
        column = self.table.column(name)
        codes, blanked = column.categories()[0], self._blanked(name)
        sizes = np.concatenate([np.bincount(codes[codes >= 0]), np.bincount(column.codes[blanked])])
        return sizes[sizes > 0]

    def _is_fine(self, name: str) -> bool:
        return len(self._value_sizes(name)) > COARSE

    def _is_identifier(self, name: str) -> bool:
        """Whether the column has many values, and nearly every row shares its own with only a few others."""
        sizes = self._value_sizes(name)
        return len(sizes) > 2 * COARSE and bool(sizes[sizes < FEW].sum() >= 0.9 * sizes.sum())

    def _numbers_the_rows(self, column: InputColumn) -> bool:
        """Whether the column holds whole numbers that are all different and close together."""
        values = numeric_values(self.table, column)
        values = values[~np.isnan(values)]
        if column.kind != "number" or len(values) < 50 or (values % 1).any():
            return False
        return len(np.unique(values)) == len(values) and bool(np.ptp(values) < 20 * len(values))
