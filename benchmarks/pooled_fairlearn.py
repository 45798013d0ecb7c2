"""Fairlearn's ExponentiatedGradient over boosted trees, with balanced costs, on all rows in one place."""

import pandas as pd
from fairlearn.reductions import DemographicParity, ErrorRate, ExponentiatedGradient
from sklearn.ensemble import HistGradientBoostingClassifier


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
