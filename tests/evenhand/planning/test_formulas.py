"""Formulas, last year's grants and ready tables, against pandas."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from city import LINE, WARDS, survey
from deployment import evenhand
from evenhand import InputError, allocate, compare, load_plan, plan, residents
from evenhand.reports.plan_findings import findings
from evenhand.reports.plan_words import reason
from evenhand_core.planning.job import PlanJob

BUDGET = 5_000_000
JOB = """
kind = "plan"

[residents]
weight = "weight"
income_ratio = "ratio"
advantaged_where = { race = ["White"], hispanic = [0] }
no_privacy = true

[[factors]]
name = "everyone"
weight = 0.2

[[factors]]
name = "poor children"
weight = 0.4
where = { ratio = { below = 100 }, age = { from = 5, to = 17 } }

[[factors]]
name = "renters"
weight = 0.25
where = { tenure = ["rent"] }

[[factors]]
name = "need"
weight = 0.15

[allocation]
budget = 5_000_000
"""
WEIGHTS = {"everyone": 0.2, "poor children": 0.4, "renters": 0.25, "need": 0.15}
CITY = pd.concat([survey(*shape).assign(ward=name) for name, shape in WARDS.items()], ignore_index=True)
MEMBERS = {
    "everyone": 1,
    "poor children": (CITY["ratio"] < 100) & CITY["age"].between(5, 17),
    "renters": CITY["tenure"] == "rent",
    "need": (1 - CITY["ratio"] / 100).clip(lower=0),
}
COUNTS = pd.DataFrame({name: CITY["weight"] * it for name, it in MEMBERS.items()}).groupby(CITY["ward"]).sum()
TOWNS = pd.DataFrame(
    {
        "community": list("abc"),
        "population": [100, 100, 200],
        "need": [1000, 3000, 4000],
        "disadvantaged": [True, False, False],
    }
)


def by_pandas(weights):
    return (BUDGET * COUNTS / COUNTS.sum() @ pd.Series(weights)).to_dict()


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formula")
    CITY.to_csv(folder / "city.csv", index=False)
    (folder / "job.toml").write_text(JOB)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        evenhand(
            "plan",
            folder / "city.csv",
            "--by",
            "ward",
            "--job",
            folder / "job.toml",
            "--out",
            folder / "plan",
        )
    return folder / "plan"


def test_a_formula_agrees_with_pandas_to_the_cent(made):
    grants = load_plan(made).grants
    assert grants == pytest.approx(by_pandas(WEIGHTS), abs=0.01)
    assert round(100 * sum(grants.values())) == 100 * BUDGET


def test_new_weights_agree_too_and_the_others_share_the_rest(made):
    expected = {"everyone": 0.2 * 0.6 / 0.75, "poor children": 0.4 * 0.6 / 0.75, "renters": 0.4, "need": 0.12}
    assert allocate(made, factor_weight="Renters=0.4").grants == pytest.approx(by_pandas(expected), abs=0.01)
    with pytest.raises(InputError, match="Did you mean 'renters'"):
        allocate(made, factor_weight={"renter": 0.4})


def test_a_formulas_allocation_is_a_ready_table(made):
    table = allocate(made / "allocation.csv", budget=BUDGET, factor_weight={"renters": 3, "poor children": 1})
    expected = dict.fromkeys(WEIGHTS, 0) | {"renters": 0.75, "poor children": 0.25}
    assert table.grants == pytest.approx(by_pandas(expected), abs=0.01)
    assert table.notes == ("These columns of allocation are not used: everyone.",)
    with pytest.raises(InputError, match="no figures for 'everyone'"):
        allocate(table, factors=[{"name": "everyone", "weight": 1}])


def test_dollars_per_poor_resident_of_each_group_agree_with_pandas(made):
    result, poor = load_plan(made), CITY[CITY["ratio"] < 100]
    dollars = (
        poor["ward"].map(result.grants) * poor["weight"] / poor.groupby("ward")["weight"].transform("sum")
    )
    others = ~((poor["race"] == "White") & (poor["hispanic"] == 0))
    expected = dollars.groupby(others).sum() / poor["weight"].groupby(others).sum()
    assert [it.per_poor_resident for it in result.result.groups] == pytest.approx(expected.tolist(), abs=0.01)


def test_last_years_allocation_gives_floors_whose_cost_is_told_and_in_the_workbook(made, tmp_path):
    words = ["--limits", made / "allocation.csv", "--floor-share", "0.95", "--factor-weight", "need=1"]
    told = evenhand("allocate", made, *words, "--out", tmp_path / "next").stdout
    last, rule = (
        pd.Series(load_plan(made).grants),
        pd.Series(by_pandas(dict.fromkeys(WEIGHTS, 0) | {"need": 1})),
    )
    sheet = pd.read_excel(tmp_path / "next/allocation.xlsx", index_col="Community", engine="openpyxl")
    total, sheet = sheet.loc["Total"], sheet.drop("Total")
    assert sheet["Last year"].to_dict() == last.to_dict() and total["This year"] == BUDGET
    assert sheet["This year"]["west"] == pytest.approx(0.95 * last["west"], abs=0.01)
    assert sheet["For need"].tolist() == pytest.approx(rule.tolist(), abs=0.01)
    assert sheet["Change"].tolist() == pytest.approx((sheet["This year"] - last).tolist())
    assert sheet["Effect of floors"].tolist() == pytest.approx((sheet["This year"] - rule).tolist(), abs=0.02)
    cost = sheet["Effect of floors"].clip(lower=0).sum()
    assert f"95% of last year's grant add ${cost:,.0f} to west" in told

    changes = json.loads(evenhand("compare", made, tmp_path / "next", "--json").stdout)
    assert {it["name"]: it["change"] for it in changes["communities"]} == sheet["Change"].to_dict()
    assert changes["gained"] == changes["lost"] > 0 and "95%" in changes["settings"]["Floors"][1]


def test_compare_counts_a_community_that_only_one_plan_has():
    changes = compare(
        allocate(TOWNS, budget=800), allocate(TOWNS.replace("a", "d").replace("b", "B"), budget=800)
    )
    assert changes.to_frame()["change"].to_dict() == {"d": 100, "B": 0, "c": 0, "a": -100}


def test_synthetic_residents_have_the_citys_groups_and_incomes(made):
    drawn = residents(made, rows=4000)
    assert list(drawn) == ["community", "weight", "group", "ratio"]
    gap = (drawn["weight"] * (1 - drawn["ratio"] / 100).clip(lower=0)).groupby(drawn["community"]).sum()
    assert gap.to_dict() == pytest.approx(COUNTS["need"].to_dict(), rel=0.03)
    assert drawn.equals(residents(made, rows=4000)) and not drawn.equals(residents(made, rows=4000, seed=1))


def test_a_drafted_job_is_whole_and_lists_no_rare_value(tmp_path):
    CITY.assign(name=[f"Jane {n}" for n in CITY.index], tenure=["hermit", *CITY["tenure"][1:]]).to_csv(
        tmp_path / "city.csv", index=False
    )
    words = [
        "--income",
        "income",
        "--poverty-line",
        LINE,
        "--weight",
        "weight",
        "--budget",
        "5e6",
        "--by",
        "ward",
    ]
    words += [
        "--sensitive",
        "race",
        "--advantaged",
        "White",
        "--attribute",
        "age",
        "--out",
        tmp_path / "job.toml",
    ]
    evenhand("init", tmp_path / "city.csv", *words)
    text, job = (tmp_path / "job.toml").read_text(), PlanJob.read(tmp_path / "job.toml")
    assert (job.residents.max_weight, job.residents.attribute_epsilon) == (90, 1)
    assert job.residents.attributes[0].bands == pytest.approx([18, 36, 54, 72], abs=2)
    assert '# values = ["own", "rent"]' in text and "Jane" not in text and "hermit" not in text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (('["rent"]', '["rnt"]'), "No resident has tenure = 'rnt'"),
        (("from = 5, to = 17", "from = 17, to = 5"), "no number meets"),
        (("below = 100", "under = 100"), "under"),
        (('name = "renters"', 'name = "Everyone"'), "a name of its own"),
        (("budget =", 'rule = "proportional"\nbudget ='), "by the rule shares"),
        (('income_ratio = "ratio"', ""), "to divide by need"),
        (("[allocation]", '[[attributes]]\ncolumn = "age"\nbands = [9, 5]\n[allocation]'), "must rise"),
    ],
)
def test_a_faulty_formula_is_refused_before_anything_is_spent(tmp_path, change, message):
    (tmp_path / "job.toml").write_text(JOB.replace(*change))
    with pytest.raises(InputError, match=message):
        plan(CITY, by="ward", job=tmp_path / "job.toml")
    assert not list(tmp_path.rglob("ledger.sqlite"))


def test_a_factor_that_counts_nobody_cannot_divide_money():
    with pytest.raises(InputError, match="'ferries' counts nobody"):
        allocate(TOWNS.assign(ferries=0), budget=9, factor_weight={"need": 1, "ferries": 1})


def test_no_column_or_community_of_a_limits_table_is_passed_over_in_silence():
    with pytest.raises(InputError, match="'ceiling', which is no limit"):
        allocate(TOWNS, budget=1600, limits=pd.DataFrame({"community": ["a"], "floor": 5, "ceiling": 9}))
    with pytest.raises(InputError, match="no population for 'b'"):
        allocate(
            TOWNS, budget=1600, populations=pd.DataFrame({"community": ["a", "b"], "population": [5, None]})
        )
    limits = pd.DataFrame({"community": ["a"], "last_year": 1000, "why": "a promise"})
    protected = allocate(TOWNS, budget=1600, limits=limits, floor_share=0.9)
    assert "not given for b and c, so no floor" in " ".join(findings(protected.result))
    assert "why" in protected.notes[0]


def test_a_reason_credits_each_step_with_its_own_effect():
    towns = TOWNS.assign(need=[5000, 3000, 3500])
    result = allocate(towns, budget=2400, rule="least-squares", two_sided=True, max_gap_per_resident=0).result
    assert reason(result, result.communities[1]).startswith("The rule gives it nothing")
    result = allocate(
        TOWNS.assign(population=[9000, 1, 1], need=[9000, 9000, 100]), budget=1000, max_gap_per_resident=0
    ).result
    assert "Parity takes $497." in reason(result, result.communities[1])
    result = allocate(TOWNS, budget=1600, floors={"a": 900}).result
    assert reason(result, result.communities[0]).endswith("makes $200. Its floor adds $700.")
    assert reason(result, result.communities[2]).endswith("Paying for others' floors takes $400.")


def test_names_stay_text_in_the_workbook(tmp_path):
    names = ["=1+1", "007", "https://example.org"]
    allocate(
        TOWNS.assign(community=names, **{"=2": np.ones(3)}),
        budget=9,
        factor_weight={"=2": 1},
        out=tmp_path / "plan",
    )
    book = openpyxl.load_workbook(tmp_path / "plan/allocation.xlsx")
    assert [cell.value for cell in book["Grants"]["A"]] == ["Community", *names, "Total"]
    assert not any(cell.data_type == "f" or cell.hyperlink for sheet in book for row in sheet for cell in row)
