"""Made-up loan applicants, whose income favours men and whose occupation hints at their sex."""

import numpy as np
import pandas as pd

SETTINGS = {"label": "repaid", "positive": "yes", "sensitive": ["sex"], "max_gap": 0.02}
OPTIONS = ["--label", "repaid", "--positive", "yes", "--sensitive", "sex", "--max-gap", "0.02"]


def applicants(rows, seed=0):
    random = np.random.default_rng(seed)
    male = random.random(rows) < 0.55
    income = random.lognormal(10.2 + 0.35 * male, 0.45).round()
    years = random.integers(0, 30, rows)
    trades = np.where(
        male, random.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1]), random.choice(4, rows, p=[0.1, 0.2, 0.3, 0.4])
    )
    odds = 3 * (np.log(income) - 10.6) + 0.12 * (years - 15) + random.logistic(size=rows) * 0.7
    return pd.DataFrame(
        {
            "income": income.astype(int),
            "years": years,
            "occupation": np.array(["builder", "driver", "clerk", "nurse"])[trades],
            "region": random.choice(["hill", "port", "plain"], rows, p=[0.5, 0.3, 0.2]),
            "sex": np.where(male, "Male", "Female"),
            "repaid": np.where(odds > 0, "yes", "no"),
        }
    )


def three_sites(rows=900):
    return {name: applicants(rows, seed) for seed, name in enumerate(["east", "north", "west"])}


def write_sites(folder, frames):
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    return [folder / f"{name}.csv" for name in frames]
