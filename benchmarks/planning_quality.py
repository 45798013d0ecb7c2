"""Unweighted need, groups and incomes: python benchmarks/planning_quality.py DATA_FOLDER"""

import sys
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from evenhand.adult import load_adult
from evenhand.planning.paper import PAPER_OPTIONS, paper_residents
from evenhand_client.community.comparison import generated_profile, js_distance, real_profile
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms
from evenhand_planner.decision import decide
from evenhand_planner.estimates import estimate
from evenhand_planner.result import Estimate
from measuring import print_markdown
from planning_data import ACS, acs_communities, held_out, true_need
from planning_in_process import generator_of, residents_in

REPEATS = 5


@dataclass(frozen=True)
class Release:
    truth: Estimate
    found: Estimate
    seconds: float
    race_distance: float
    income_distance: float


def release(name: str, frame: pd.DataFrame, question: Question) -> Release:
    start = time.process_time()
    residents = residents_in(frame, question)
    generator = generator_of(residents, question)
    found, seconds = estimate(name, generator, question, Terms(budget=1)), time.process_time() - start
    real, made = real_profile(residents, question), generated_profile(generator, question)
    share = (frame["race"].astype(str) == question.advantaged[0]).mean()
    truth = Estimate(name=name, population=len(frame), need=true_need(frame), advantaged_share=share)
    return Release(
        truth, found, seconds, js_distance(real.groups, made.groups), js_distance(real.incomes, made.incomes)
    )


def misplaced(city: list[Release]) -> float:
    """The largest share of the budget that goes elsewhere than by the true rows, over both rules, with and
    without parity, for a budget of a fifth of need."""
    budget, shares = sum(it.truth.need for it in city) / 5, []
    for rule, price in product(("proportional", "least-squares"), (0, 1e30)):
        terms = Terms(budget=budget, rule=rule, fairness_lambda=price, two_sided=True)
        true, found = (decide([getattr(it, side) for it in city], terms) for side in ("truth", "found"))
        moved = sum(abs(a.grant - b.grant) for a, b in zip(true.communities, found.communities, strict=True))
        shares.append(moved / 2 / budget)
    return max(shares)


def row(title: str, cities: list[list[Release]], question: Question) -> list[object]:
    releases = [it for city in cities for it in city]
    missed = sum(abs(it.found.need - it.truth.need) for it in releases)
    errors = [abs(it.found.need / it.truth.need - 1) for it in releases if it.truth.need]
    plan = [
        it
        for city in cities
        for it in decide([it.found for it in city], Terms(budget=1), question).communities
    ]
    covered = [
        a.need_interval[0] <= b.truth.need <= a.need_interval[1] for a, b in zip(plan, releases, strict=True)
    ]
    return [
        title,
        f"{np.mean(errors):.2%}",
        f"{max(errors):.2%}",
        f"{missed / sum(it.truth.need for it in releases):.2%}",
        f"{np.mean([misplaced(city) for city in cities]):.2%}",
        f"{np.mean(covered):.0%}",
        f"{np.mean([it.race_distance for it in releases]):.3f}",
        f"{np.mean([it.income_distance for it in releases]):.3f}",
        f"{max(it.seconds for it in releases):.1f}",
    ]


def main(folder: Path) -> None:
    threadpool_limits(1)
    acs = held_out(acs_communities(folder))
    clusters = dict(iter(paper_residents(load_adult()).groupby("community")))
    paper = {name: PAPER_OPTIONS[name] for name in ACS}
    every_race = {"ACS": list("2345678"), "Adult": PAPER_OPTIONS["groups"]}
    rows = []
    for title, communities, fields in (("ACS", acs, ACS), ("Adult", clusters, paper)):
        exact = Question(**fields, groups=every_race[title], no_privacy=True)
        rows.append(row(f"{title}, no privacy", [[release(*it, exact) for it in communities.items()]], exact))
        private = Question(**fields)
        for size in (None, 500):
            cities = [
                [
                    release(
                        name, frame.sample(size, replace=True, random_state=seed) if size else frame, private
                    )
                    for name, frame in communities.items()
                ]
                for seed in range(REPEATS)
            ]
            rows.append(
                row(f"{title}, ε = 1, {f'{size:,} residents' if size else 'own sizes'}", cities, private)
            )
    headers = [
        "Mean need error",
        "Worst",
        "Error over all need",
        "Budget misplaced",
        "Interval covers",
        "JS, race",
        "JS, income",
    ]
    print_markdown(["Communities", *headers, "Most CPU-s"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
