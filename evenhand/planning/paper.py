"""The experiment of Duan and Lemmon: eight communities made from Adult, planned by the paper's rule."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.neural_network import MLPClassifier

from evenhand.planning.folder import GrantPlan
from evenhand.planning.local import plan
from evenhand.remote import Progress

PAPER_OPTIONS: dict[str, Any] = {
    "income": "income",
    "poverty_line": 30_000,
    "sensitive": "race",
    "advantaged": "White",
    "groups": ["Black", "Asian-Pac-Islander", "Amer-Indian-Eskimo"],
    "budget": 200_000_000,
    "rule": "least-squares",
    "two_sided": True,
    "max_gap_per_resident": 100,
}


def paper_plan(adult: pd.DataFrame, out: Path, progress: Progress | None = None) -> GrantPlan:
    made: GrantPlan = plan(
        paper_residents(adult), by="community", out=out, progress=progress, **PAPER_OPTIONS
    )
    return made


def paper_residents(adult: pd.DataFrame) -> pd.DataFrame:
    """Adult's people with the columns community, race and income, by sections 2.1 and 4.1 of the paper.

    Income is a network's probability of earning over $50,000, times $100,000.
    """
    features = pd.get_dummies(adult.drop(columns="income"), dtype=np.float32)
    numeric = adult.drop(columns="income").select_dtypes("number")
    features[numeric.columns] = (numeric - numeric.mean()) / numeric.std()
    inputs, high = features.to_numpy(np.float32), adult["income"].astype(str).str.startswith(">").to_numpy()
    network = MLPClassifier((64, 32), batch_size=256, learning_rate_init=3e-3, random_state=0)
    for _ in range(3):
        network.partial_fit(inputs, high, classes=[False, True])
    score = network.predict_proba(inputs)[:, 1].astype(float)

    race = pd.factorize(adult["race"].astype(str), sort=True)[0]
    clusters = KMeans(8, random_state=0).fit(np.column_stack([score, race / race.max()]))
    poorest_first = clusters.cluster_centers_[:, 0].argsort().argsort()
    names = np.array([f"community-{number}" for number in poorest_first])
    return pd.DataFrame(
        {"community": names[clusters.labels_], "race": adult["race"], "income": (score * 100_000).round()}
    )
