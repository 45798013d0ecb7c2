"""The rounds and learning rates that every method shares."""

ROUNDS = 16
LEARNING_RATE = 0.04
MANY_PEOPLE = 100_000


def steps_for(people: float) -> int:
    """Return the steps in a round. A federation of few people would spend more of them on memorising.

    They are the same at every site, so that a large one moves the model no further than its weight.
    """
    return 24 if people > MANY_PEOPLE else 12


def decay(number: int) -> float:
    """The share of the learning rate that round `number`, counted from 1, uses."""
    return 1 - (number - 1) / ROUNDS
