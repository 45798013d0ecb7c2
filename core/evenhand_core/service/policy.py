"""What every data holder's policy.toml can say: which columns may be read, and how its file spells them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from evenhand_core.documents import Document, read_toml
from evenhand_core.errors import InputError, RefusedError
from evenhand_core.tables import ReadOptions, Table, fold, read_table


class DataPolicy(Document):
    format: Literal[1] = 1
    allowed_columns: tuple[str, ...] | None = None
    """The job's names for the columns that may be read. None allows any."""
    columns: dict[str, str] = Field(default_factory=dict)
    """From the file's own headers to the job's."""
    values: dict[str, dict[str, str]] = Field(default_factory=dict)
    """For a column, by the job's name, from the file's own values to the job's."""
    reading: ReadOptions = ReadOptions()

    @classmethod
    def read(cls, path: Path) -> Self:
        """An empty file, as a failed copy or a save in progress leaves, must not lift every limit."""
        if not (fields := read_toml(path)):
            raise InputError(f"{path} is empty. To accept every default, write format = 1 in it.")
        return cls.checked(fields, str(path))

    @model_validator(mode="after")
    def _has_no_stray_setting(self) -> Self:
        rules = type(self).model_fields.keys() - {"format", "columns", "values", "reading"}
        if stray := sorted(rules & self.columns.keys()):
            raise ValueError(f"{stray[0]} stands under [columns], where it has no effect; move it above")
        return self

    def permit_columns(self, needed: Sequence[str]) -> None:
        allowed = set(map(fold, needed if self.allowed_columns is None else self.allowed_columns))
        if barred := [name for name in needed if fold(name) not in allowed]:
            raise RefusedError(f"The allowed_columns in its policy.toml do not include {', '.join(barred)}.")

    def headers_for(self, names: Sequence[str]) -> list[str]:
        """Return the file's own headers for these columns, and for all that this policy maps."""
        own = {fold(theirs): header for header, theirs in self.columns.items()}
        wanted = (*names, *self.values, *self.columns.values())
        return list(dict.fromkeys(own.get(fold(name), name) for name in wanted))

    def load(
        self, data: Path, needed: Sequence[str], missing: Sequence[str] = (), name: str | None = None
    ) -> Table:
        """The file in the job's words."""
        own = {fold(theirs): header for header, theirs in self.columns.items()}
        options = self.reading.also_missing(missing)
        table = read_table(data, options, expect=[own.get(fold(it), it) for it in needed], name=name)
        return table.mapped(self.columns, self.values)
