"""What a community's owner allows, from `policy.toml` in its kit."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from evenhand_core.documents import Document
from evenhand_core.errors import RefusedError
from evenhand_core.planning.job import Question
from evenhand_core.tables import ReadOptions, Table, fold, read_table


class CommunityPolicy(Document):
    format: Literal[1] = 1
    max_epsilon: Annotated[float, Field(ge=0)] = 3.0
    """The cap on the sum of ε over every release in the ledger."""
    allow_no_privacy: bool = False
    allowed_columns: tuple[str, ...] | None = None
    """The job's names for the columns that may be asked about. None allows any."""
    columns: dict[str, str] = Field(default_factory=dict)
    """From the file's own headers to the job's."""
    values: dict[str, dict[str, str]] = Field(default_factory=dict)
    """For a column, by the job's name, from the file's own values to the job's."""
    reading: ReadOptions = ReadOptions()

    def permit(self, question: Question) -> None:
        """It looks at the question alone, so a refusal says nothing about residents."""
        if question.no_privacy and not self.allow_no_privacy:
            raise RefusedError("A release without privacy needs allow_no_privacy = true in its policy.toml.")
        allowed = set(map(fold, question.columns if self.allowed_columns is None else self.allowed_columns))
        if barred := [name for name in question.columns if fold(name) not in allowed]:
            raise RefusedError(f"The allowed_columns in its policy.toml do not include {', '.join(barred)}.")

    def table(self, data: Path, question: Question) -> Table:
        """The file in the job's words."""
        own = {fold(theirs): header for header, theirs in self.columns.items()}
        expected = [own.get(fold(name), name) for name in question.columns]
        return read_table(data, self.reading, expect=expected).mapped(self.columns, self.values)
