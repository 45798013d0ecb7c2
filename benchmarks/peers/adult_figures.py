"""How each peer on Adult reports its test rows."""

import json


def print_figures(decided, positive, male):
    """Take each test row's decision or its chance, and whether it is positive and a man's."""
    accuracy = (decided[positive].mean() + 1 - decided[~positive].mean()) / 2
    gap = decided[male].mean() - decided[~male].mean()
    print(json.dumps({"balanced_accuracy": accuracy, "signed_gap": gap}))
