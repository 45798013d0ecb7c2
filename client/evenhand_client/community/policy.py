"""What a community's owner allows, from policy.toml in its kit."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from evenhand_client.community.columns import read_source
from evenhand_client.community.format1 import format_1_options
from evenhand_core.errors import RefusedError
from evenhand_core.planning.question import Question
from evenhand_core.service.policy import DataPolicy
from evenhand_core.tables import Table


class CommunityPolicy(DataPolicy):
    max_epsilon: Annotated[float, Field(ge=0)] = 3.0
    """The cap on the sum of ε over every release in the ledger."""
    allow_no_privacy: bool = False

    def permit(self, question: Question) -> None:
        """Refuse what the owner does not allow. Only the question counts, so that reveals no resident."""
        if question.no_privacy and not self.allow_no_privacy:
            raise RefusedError("A release without privacy needs allow_no_privacy = true in its policy.toml.")
        self.permit_columns(question.columns)

    def load_for(self, data: Path, question: Question) -> Table:
        """Read the file in the job's words, as `read_source` does for this question."""
        expect = self.headers_for(question.columns)
        return read_source(data, self.reading, question, expect).mapped(self.columns, self.values)

    def load_as_format_1(self, data: Path, question: Question) -> Table:
        """Read the file as it was read for the keys of a format-1 ledger."""
        return self.model_copy(update={"reading": format_1_options(self.reading)}).load(
            data, question.columns
        )
