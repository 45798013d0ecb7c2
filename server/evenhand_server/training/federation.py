"""The one operation that a method needs from the outside world."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from evenhand_core.training.questions.base import Answer, Question, combined

_VALUES_PER_QUESTION = 1_000_000
_MODELS_PER_QUESTION = 12  # Bounds a site's memory, which holds three logits for each model and row.


class Federation(Protocol):
    def ask(self, question: Question[Answer]) -> Answer:
        """Ask every site this question, and return the sum of their answers."""

    def report(self, progress: str, fraction: float) -> None:
        """Say how far the method has come."""


def ask_in_batches(
    federation: Federation, question_for: Callable[[slice], Question[Answer]], models: int, size: int
) -> Answer:
    """Ask about `models` models of `size` weights, a slice of them at a time, and join the answers."""
    batch = int(np.clip(_VALUES_PER_QUESTION // (2 * size), 1, _MODELS_PER_QUESTION))
    answers = [federation.ask(question_for(slice(start, start + batch))) for start in range(0, models, batch)]
    return combined(lambda *parts: np.concatenate(parts), *answers)
