"""Fairlearn's ExponentiatedGradient over boosted trees, with balanced costs, on all rows in one place."""

import sys

import numpy as np
import pandas as pd
from fairlearn.reductions import DemographicParity, ErrorRate, ExponentiatedGradient
from sklearn.ensemble import HistGradientBoostingClassifier

from peers.adult_figures import print_figures


def expected_decisions(inputs, labels, groups, train, test, max_gap):
    """Its decisions are random, so these are each test row's chance of a positive one. For two groups."""
    inputs = inputs.astype(dict.fromkeys(inputs.select_dtypes(exclude="number"), "category"))
    share = labels[train].mean()
    # Fairlearn bounds each group's distance from the overall rate. For the smaller group,
    # that is the larger one's share of the gap.
    bound = max_gap * pd.Series(groups[train]).value_counts(normalize=True).max()
    reduction = ExponentiatedGradient(
        HistGradientBoostingClassifier(random_state=0),
        DemographicParity(difference_bound=bound),
        objective=ErrorRate(costs={"fp": share, "fn": 1 - share}),
    ).fit(inputs.iloc[train], labels[train].astype(int), sensitive_features=groups[train])
    members = zip(reduction.weights_.sort_index(), reduction.predictors_, strict=True)
    return sum(weight * member.predict(inputs.iloc[test]) for weight, member in members if weight)


def main(test_file, *site_files):
    """Print the balanced accuracy and gap on Adult's test rows, at the paper's limit."""
    rows = pd.concat(map(pd.read_csv, (test_file, *site_files)), keys=range(1 + len(site_files)))
    is_test = rows.index.get_level_values(0) == 0
    labels, is_male = (rows.pop("income") == ">50K").to_numpy(), (rows.pop("sex") == "Male").to_numpy()
    train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    decided = expected_decisions(rows.reset_index(drop=True), labels, is_male, train, test, 0.005)
    print_figures(decided, labels[test], is_male[test])


if __name__ == "__main__":
    main(*sys.argv[1:])
