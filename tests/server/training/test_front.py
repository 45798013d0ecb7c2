from types import SimpleNamespace

import torch
from botorch.utils.multi_objective.pareto import is_non_dominated
from hypothesis import given
from hypothesis import strategies as st

from evenhand_server.training.front import choose, pareto_front


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=30))
def test_the_front_equals_botorchs(points):
    front = pareto_front(SimpleNamespace(utility=utility, gap=gap) for utility, gap in points)
    objectives = torch.tensor([(utility, -gap) for utility, gap in points])
    assert [(it.utility, -it.gap) for it in front] == sorted(
        map(tuple, objectives[is_non_dominated(objectives)].tolist())
    )


def model(verdict, utility, imbalance, is_useful=True, chance=False):
    return SimpleNamespace(
        verdict=verdict, utility=utility, imbalance=imbalance, is_useful=is_useful, gap_may_be_chance=chance
    )


def test_little_accuracy_is_given_up_to_close_a_gap_that_may_be_chance():
    proven = model("met", 0.76, 0.5)
    slightly, much, most = (
        model("inconclusive", *it, chance=True) for it in [(0.78, 1), (0.87, 1.2), (0.875, 1.5)]
    )
    assert choose([proven, slightly, model("inconclusive", 0.9, 3)]) is proven
    assert choose([proven, slightly, much, most]) is much


def test_the_choice_prefers_proof_then_a_gap_of_zero_and_never_takes_a_miss():
    hopeless = [model("missed", 0.9, 9), model("met", 0.5, 0, is_useful=False)]
    unproven = [
        model("inconclusive", 0.8, 1.5),
        model("inconclusive", 0.76, 0.2),
        model("inconclusive", 0.75, 0),
    ]
    proven = [model("met", 0.7, 0), model("met", 0.72, 1)]
    assert choose(hopeless) is None
    assert choose([*hopeless, unproven[0]]) is unproven[0]
    assert choose(hopeless + unproven) is unproven[1]
    assert choose(hopeless + unproven + proven) is proven[1]
