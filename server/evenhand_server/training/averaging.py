"""Federated averaging: sites train each candidate for a round, and their changes are averaged."""

from collections.abc import Sequence
from dataclasses import dataclass

from evenhand_core.training import Floats
from evenhand_core.training.questions.training import Candidate, Train
from evenhand_core.training.schedule import LEARNING_RATE
from evenhand_server.training.census import Setup
from evenhand_server.training.federation import ask_in_batches


@dataclass
class Averaging:
    setup: Setup
    round: int = 0
    """How many rounds it has run. Each draws its own batches."""

    def train(self, candidates: Sequence[Candidate], *, oversample: bool = False) -> list[Floats]:
        """Run one round, and return each candidate's new copies."""
        self.round += 1
        setup = self.setup

        def question_for(batch: slice) -> Train:
            rows, people = setup.training_rows, setup.training_rows / setup.rows_per_person
            return Train(setup.encoding, self.round, rows, people, setup.usage, candidates[batch], oversample)

        updates = ask_in_batches(setup.federation, question_for, len(candidates), setup.family.size)
        return updates.applied_to(candidates)


def first_round(setup: Setup) -> Floats:
    """Return the copies after one plain round. The check of the sites and the method both start with it."""
    if not setup.first_round:
        start = Candidate(setup.initial(), LEARNING_RATE, setup.problem.plain_gains)
        setup.first_round.extend(Averaging(setup).train([start]))
    return setup.first_round[0]
