"""Grants from a weighted survey at ε = 1, against pandas: python benchmarks/planning_weighted.py DATA_FOLDER

The truth uses whole weights, so every error includes what the cap on weights leaves out.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from evenhand_core.planning.formula import Factor
from evenhand_core.planning.job import PlanJob
from evenhand_planner.answers import generated_count, generated_need
from evenhand_planner.decision import decide
from evenhand_planner.estimates import estimate
from evenhand_planner.figures import REACH
from measuring import print_markdown
from planning_data import acs_rows, held_out
from planning_in_process import generator_of, residents_in, totals_only

LINE, BUDGET = 13_000, 5e6
RELEASES_PER_PLAN = 8
WEIGHTS = {"weight": "PWGTP", "max_weight": 300}
GROUPS = {"advantaged_where": {"RAC1P": ["1"], "HISP": ["0"]}}
GAP = {"income_ratio": "POVPIP", "poverty_line": LINE}
FORMULA = [
    {"name": "population", "weight": 0.25},
    {
        "name": "poor children",
        "weight": 0.5,
        "where": {"POVPIP": {"below": 100}, "AGEP": {"from": 5, "to": 17}},
    },
    {"name": "renters", "weight": 0.25, "where": {"OWN_RENT": ["2"]}},
]
ATTRIBUTES = [
    {"column": "AGEP", "bands": [5, 18, 35, 65]},
    {"column": "SEX", "values": ["1"]},
    {"column": "OWN_RENT", "values": ["1", "2"]},
    {"column": "EDU", "bands": [5, 9]},
    {"column": "DPHY", "values": ["1"]},
    {"column": "NPF", "bands": [3, 5]},
]
# Each with the same question to pandas.
NEW_FACTORS = {
    "AGEP >= 65": {"AGEP": {"from": 65}},
    "OWN_RENT == 2": {"OWN_RENT": ["2"]},
    "DPHY == 1": {"DPHY": ["1"]},
    "AGEP >= 65 and DPHY == 1": {"AGEP": {"from": 65}, "DPHY": ["1"]},
    "AGEP >= 35 and EDU < 5": {"AGEP": {"from": 35}, "EDU": {"below": 5}},
    "POVPIP < 200 and OWN_RENT == 2": {"POVPIP": {"below": 200}, "OWN_RENT": ["2"]},
    "POVPIP < 100 and 5 <= AGEP <= 17": FORMULA[1]["where"],
    "NPF >= 5 and OWN_RENT == 2": {"NPF": {"from": 5}, "OWN_RENT": ["2"]},
    "SEX == 1 and 18 <= AGEP < 35 and EDU >= 9": {
        "SEX": ["1"],
        "AGEP": {"from": 18, "below": 35},
        "EDU": {"from": 9},
    },
}
NEW_LINES = (0.5, 0.8, 1.25, 1.85)


def gap_of(rows: pd.DataFrame, line: float = 1) -> float:
    return LINE * float((rows["PWGTP"] * (line - rows["POVPIP"] / 100).clip(lower=0)).sum())


def count_of(rows: pd.DataFrame, query: str) -> float:
    return float(rows.query(query)["PWGTP"].sum())


def true_shares(city: dict[str, pd.DataFrame], by_formula: bool) -> np.ndarray:
    if not by_formula:
        gaps = np.array([gap_of(rows) for rows in city.values()])
        return gaps / gaps.sum()
    queries = ("PWGTP > 0", "POVPIP < 100 and 5 <= AGEP <= 17", "OWN_RENT == 2")
    counts = np.array([[count_of(rows, query) for query in queries] for rows in city.values()])
    return counts / counts.sum(axis=0) @ [factor["weight"] for factor in FORMULA]


def plan_row(title: str, city: dict[str, pd.DataFrame], repeats: int, asked: dict, **terms) -> list[str]:
    job = PlanJob(residents=WEIGHTS | asked, allocation={"budget": BUDGET, **terms})
    question, by_formula = job.residents, "factors" in terms
    people = [residents_in(rows, question) for rows in city.values()]
    gaps, grants = np.array([gap_of(rows) for rows in city.values()]), BUDGET * true_shares(city, by_formula)
    errors, misplaced, expected, covers_need, covers_grant = [], [], [], [], []
    for seed in range(RELEASES_PER_PLAN * repeats):
        found = [
            estimate(name, totals_only(own, question), question, job.allocation)
            for name, own in zip(city, people, strict=True)
        ]
        # Intervals take most of the time, so most releases give grants alone.
        has_intervals = seed % RELEASES_PER_PLAN == 0
        exact = [it.model_copy(update={"deviations": None}) for it in found]
        plan = decide(found if has_intervals else exact, job.allocation, question, seed)
        misplaced.append(np.abs([it.grant for it in plan.communities] - grants).sum() / 2 / BUDGET)
        errors += [] if by_formula else [abs(it.need / gap - 1) for it, gap in zip(found, gaps, strict=True)]
        if has_intervals:
            expected.append(plan.misplaced)
            for it, gap, grant in zip(plan.communities, gaps, grants, strict=True):
                covers_grant.append(it.grant_interval[0] <= grant <= it.grant_interval[1])
                covers_need += [] if by_formula else [it.need_interval[0] <= gap <= it.need_interval[1]]
    of_need = [np.mean(errors), np.quantile(errors, 0.95), np.mean(covers_need)] if errors else [None] * 3
    figures = (*of_need, np.mean(misplaced), np.mean(expected), np.mean(covers_grant))
    return [title, *("" if it is None else f"{it:.2%}" for it in figures)]


def survey_error(city: dict[str, pd.DataFrame]) -> float:
    """The mean relative error of the poverty gap when rows are drawn again. Households would add to it."""
    draws = (
        (rows, rows.sample(frac=1, replace=True, random_state=it))
        for rows in city.values()
        for it in range(100)
    )
    return float(np.mean([abs(gap_of(drawn) / gap_of(rows) - 1) for rows, drawn in draws]))


def answer_rows(city: dict[str, pd.DataFrame], repeats: int, weights: dict) -> list[list[str]]:
    """Ask generators what their communities were never asked."""
    asked = weights | GAP | GROUPS | {"attributes": ATTRIBUTES, "attribute_epsilon": 1}
    question = PlanJob(residents=asked, allocation={"budget": BUDGET}).residents
    found: dict[str, list] = {}
    for rows in city.values():
        rows = rows if weights else rows.assign(PWGTP=1)
        for generator in (generator_of(residents_in(rows, question), question) for _ in range(repeats)):
            for query, where in NEW_FACTORS.items():
                count = generated_count(generator, question, Factor(name="new", weight=1, where=where))
                kind = f"A factor on {len(where)} of the attributes"
                found.setdefault(kind, []).append((count.values, count.deviation, count_of(rows, query)))
            for line in NEW_LINES:
                need = generated_need(generator, question, line * LINE).times(LINE)
                kind = f"Need at a {'higher' if line > 1 else 'lower'} poverty line"
                found.setdefault(kind, []).append((need.values, need.deviation, gap_of(rows, line)))
    table = []
    for kind, answers in sorted(found.items()):
        value, deviation, truth = np.array(answers).T
        error = np.abs(value - truth)
        figures = (
            error.sum() / truth.sum(),
            REACH * deviation.sum() / truth.sum(),
            np.mean(error <= REACH * deviation),
        )
        table.append([kind, "yes" if weights else "no", *(f"{it:.0%}" for it in figures)])
    return table


def plans(city: dict[str, pd.DataFrame], repeats: int) -> None:
    populations = {name: float(rows["PWGTP"].sum()) for name, rows in city.items()}
    rows = [
        plan_row("Poverty gap, with groups", city, repeats, GAP | GROUPS),
        plan_row("The same with a cap of 500", city, repeats, GAP | GROUPS | {"max_weight": 500}),
        plan_row("Three factors", city, repeats, {}, factors=FORMULA),
        plan_row("The same with populations", city, repeats, {}, factors=FORMULA, populations=populations),
        plan_row("The same with groups", city, repeats, GROUPS, factors=FORMULA),
    ]
    headers = [
        "Mean need error",
        "95th percentile",
        "Need's interval covers",
        "Misplaced",
        "The plan expected",
    ]
    print_markdown(["Plan", *headers, "Grant's interval covers"], rows)
    print(f"The survey's own error in the poverty gap: {survey_error(city):.1%}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["plans", "answers"])
    parser.add_argument(
        "--tuning-half", action="store_true", help="use the communities that are not held out"
    )
    parser.add_argument("--repeats", type=int, default=50, help="of each plan; generators get a 25th as many")
    options = parser.parse_args()
    threadpool_limits(1)
    everyone = dict(iter(acs_rows(options.data).groupby("PUMA")))
    city = {
        name: rows for name, rows in everyone.items() if (name in held_out(everyone)) != options.tuning_half
    }
    if options.only != "answers":
        plans(city, options.repeats)
    if options.only != "plans":
        rows = [
            row
            for weights in (WEIGHTS, {})
            for row in answer_rows(city, max(options.repeats // 25, 1), weights)
        ]
        print_markdown(["New question", "Weights", "Error", "Interval's reach", "Interval covers"], rows)


if __name__ == "__main__":
    main()
