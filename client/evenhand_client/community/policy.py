"""What a community's owner allows, from policy.toml in its kit."""

from typing import Annotated

from pydantic import Field

from evenhand_core.errors import RefusedError
from evenhand_core.planning.job import Question
from evenhand_core.service.policy import DataPolicy


class CommunityPolicy(DataPolicy):
    max_epsilon: Annotated[float, Field(ge=0)] = 3.0
    """The cap on the sum of ε over every release in the ledger."""
    allow_no_privacy: bool = False

    def permit(self, question: Question) -> None:
        """It looks at the question alone, so a refusal says nothing about residents."""
        if question.no_privacy and not self.allow_no_privacy:
            raise RefusedError("A release without privacy needs allow_no_privacy = true in its policy.toml.")
        self.permit_columns(question.columns)
