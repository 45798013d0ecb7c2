"""The rounds and learning rates that every method shares."""

ROUNDS = 16
LEARNING_RATE = 0.04


def decay(number: int) -> float:
    """The share of the learning rate that round `number`, counted from 1, uses."""
    return 1 - (number - 1) / ROUNDS
