"""Made-up residents, and plain answers about them that use none of Evenhand."""

import numpy as np
import pandas as pd

LINE = 30_000
QUESTION = {"income": "income", "poverty_line": LINE, "sensitive": "race", "advantaged": "White"}
WARDS = {"east": (1500, 0.2, 22_000), "north": (2500, 0.8, 30_000), "west": (2000, 0.7, 45_000)}


def ward(size, white, median, seed=0):
    random = np.random.default_rng([seed, size])
    income = random.lognormal(np.log(median), 0.9, size).round()
    income[random.random(size) < 0.1] = 0
    income[random.random(size) < 0.15] = np.nan
    race = np.where(random.random(size) < white, "White", random.choice(["Black", "Asian"], size))
    return pd.DataFrame({"income": income, "race": race})


def survey(size, white, median, seed=0):
    """A ward with weights, and with ages, tenures and origins. The young mostly rent."""
    random, rows = np.random.default_rng([seed, size, 1]), ward(size, white, median, seed)
    age = random.integers(0, 90, size)
    return rows.assign(
        ratio=(rows["income"] / LINE * 100).round(),
        age=age,
        tenure=np.where(
            random.random(size) < np.where(age < 18, 0.9, np.where(age < 65, 0.4, 0.1)), "rent", "own"
        ),
        hispanic=(random.random(size) < 0.2).astype(int),
        weight=random.gamma(3, 10, size).round(2) + 1,
    )


def city():
    return pd.concat([ward(*shape).assign(ward=name) for name, shape in WARDS.items()], ignore_index=True)


def true_need(residents):
    return float((LINE - residents["income"].clip(lower=0)).clip(lower=0).sum())
