"""Shared figures show no count under 10, and none can be worked out from them."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.cli.summary import show_run
from evenhand.reports.run import render_run
from evenhand_client.site.tallying import Tallier
from evenhand_core.training.cells import UNMATCHED, census_shape
from evenhand_core.training.disclosure import shared_figures
from evenhand_core.training.halves import uncorrected
from evenhand_core.training.job import TrainJob
from evenhand_core.training.metrics import measure
from federated import run_of
from lenders import applicants

COUNTS = ("true_negatives", "false_positives", "false_negatives", "true_positives")
NOTIONS = st.sampled_from(["demographic-parity", "equal-opportunity", "equalized-odds"])
TABLES = st.lists(
    st.lists(st.integers(0, 12) | st.integers(10, 200), min_size=4, max_size=4), min_size=2, max_size=5
)


def exact_and_shared(counts, notion="demographic-parity"):
    """From each group's counts, in the order of `COUNTS`."""
    groups = [{"name": "s", "values": [f"g{index}" for index in range(len(counts))]}]
    columns = [{"name": "x", "kind": "number"}]
    job = TrainJob(
        label="y", positive="1", negative=["0"], sensitive=groups, columns=columns, notion=notion, max_gap=0.1
    )
    group, label, decided = np.indices((len(counts), 2, 2)).reshape(3, -1).repeat(np.ravel(counts), 1)
    cells = np.ravel_multi_index((group, label, np.full_like(group, UNMATCHED)), census_shape(job))
    tally = Tallier(job, cells, np.arange(len(cells)))(uncorrected(decided[None])).of_model(0)
    return measure(job, tally), shared_figures(job, tally, 1)


def test_large_counts_are_shown_exactly():
    exact, shared = exact_and_shared([[10, 20, 30, 40], [50, 10, 10, 10]])
    assert shared == exact


@given(TABLES, NOTIONS)
def test_no_small_count_is_shown_or_left_over_from_the_totals(counts, notion):
    exact, shared = exact_and_shared(counts, notion)
    assert shared.verdict == exact.verdict
    for group in shared.groups:
        assert all(value is None or value >= 10 for value in (getattr(group, it) for it in ("rows", *COUNTS)))
    assert shared.rows == sum(group.rows or 0 for group in shared.groups)
    hidden = [own for own, group in zip(counts, shared.groups, strict=True) if group.withheld and group.rows]
    assert not hidden or np.sum(hidden, 0).min() >= 10 or all(group.withheld for group in shared.groups)


@given(TABLES, NOTIONS)
def test_the_shared_intervals_hold_the_exact_figures(counts, notion):
    exact, shared = exact_and_shared([it for it in counts if sum(it) >= 10] + [[20] * 4] * 2, notion)
    for name in ("gap", "ratio", "balanced_accuracy"):
        low, high = getattr(shared, f"{name}_interval")
        assert low - 1e-9 <= getattr(exact, name) <= high + 1e-9


def test_a_group_of_a_few_changes_no_shared_figure():
    large = [[300, 80, 40, 200], [200, 60, 30, 90]]
    versions = [
        exact_and_shared([*large, few])[1] for few in ([0, 0, 0, 0], [0, 0, 0, 1], [1, 0, 0, 0], [2, 3, 0, 4])
    ]
    assert all(it == versions[0] for it in versions) and versions[0].groups[0].true_positives == 200


def test_the_gap_does_not_give_away_how_few_of_a_group_were_selected():
    versions = [exact_and_shared([[300, 80, 40, 200], [40 - few, few, 20, 0]])[1] for few in (1, 4, 9)]
    assert (
        len({(it.gap, it.gap_interval, it.ratio, it.ratio_interval, it.groups, it.widest) for it in versions})
        == 1
    )
    assert versions[0].groups[1].selection_rate is None


def test_a_run_its_report_and_its_terminal_show_no_small_count(capsys):
    frame = applicants(3000).assign(hiv="neg")
    frame.loc[:6, "hiv"], frame.loc[7:9, "sex"], frame.loc[10:13, "repaid"] = "pos", "", ""
    frame.loc[:6, "sex"] = "Male"
    columns = [
        {"name": "income", "kind": "number"},
        {"name": "repaid", "kind": "category", "categories": ["no", "yes"]},
        {"name": "sex", "kind": "category", "categories": ["Female", "Male"]},
        {"name": "hiv", "kind": "category", "categories": ["neg", "pos"]},
    ]
    run = run_of(frame, sensitive=["sex", "hiv"], columns=columns)
    result = json.loads(run.files["result.json"])
    rows = result["rows"]
    assert rows["by_group"]["Male, pos"] is rows["by_group"]["Female, pos"] is None
    assert rows["without_label"] is rows["with_blank_group"] is None
    assert rows["training"] == 3000 - 14 == sum(filter(None, rows["by_group"].values()))
    for model in result["models"]:
        assert model["held"]["rows"] == rows["training"]
        for group in model["held"]["groups"][1::2]:
            assert {value for value in group.values() if not isinstance(value, str | bool | list)} == {None}
    show_run(run, as_json=False)
    for text in (capsys.readouterr().out, render_run(run)):
        assert "withheld" in text and not re.search(r"\b[347] (more )?rows|<td>[0-9]</td>|pos +[0-9] ", text)
    assert "Fewer than 10 rows have no repaid and were left out." in result["notes"]
    assert run.result.nearest.search.balanced_accuracy == pytest.approx(
        run.result.nearest.held.balanced_accuracy
    )
