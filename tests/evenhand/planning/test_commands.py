"""`plan` and `allocate`, through real processes."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest

from city import QUESTION, WARDS, city, true_need, ward
from deployment import EVENHAND, evenhand
from evenhand.adult import load_adult
from evenhand.planning import allocate, load_plan, plan
from evenhand.planning.local import community_state
from evenhand.planning.paper import paper_plan
from evenhand_client.community.ledger import Ledger
from evenhand_core.errors import InputError

ASK = ["--by", "ward", "--income", "income", "--poverty-line", "30,000", "--sensitive", "race"]
OPTIONS = [*ASK, "--advantaged", "White", "--budget", "$1,000,000.01", "--seed", "7"]


def changed(option, value):
    place = OPTIONS.index(option) + 1
    return [*OPTIONS[:place], value, *OPTIONS[place + 1 :]]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with city.csv, its private plan, and the state that the plan left."""
    folder = tmp_path_factory.mktemp("made")
    city().to_csv(folder / "city.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        done = evenhand("plan", folder / "city.csv", *OPTIONS, "--out", folder / "plan")
    assert "rows have no income figure" in done.stderr
    return folder


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_private_plan_is_near_the_truth_and_adds_up(made):
    table = pd.read_csv(made / "plan/allocation.csv", index_col="community")
    assert list(table.columns) == ["population", "need", "disadvantaged", "grant"]
    assert table["disadvantaged"].to_dict() == {"east": True, "north": False, "west": False}
    for name, shape in WARDS.items():
        assert table["need"][name] == pytest.approx(true_need(ward(*shape)), rel=0.05)
        assert table["population"][name] == pytest.approx(shape[0], abs=60)
    assert (table["grant"] * 100).round().sum() == 100_000_001


def test_the_folder_holds_nothing_of_a_communitys_own(made):
    files = contents(made / "plan")
    generators = {f"generators/00{index}.safetensors" for index in range(3)}
    assert set(files) == {
        "result.json",
        "report.html",
        "allocation.csv",
        "intervals.csv",
        "allocation.xlsx",
        *generators,
    }
    assert not any(b"rows have" in content for content in files.values())
    assert not list((made / "state/evenhand/runs").iterdir())


def test_a_repeat_gives_the_same_plan_and_spends_nothing(made, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(made / "state"))
    again = plan(city(), by="ward", budget=1_000_000.01, seed=7, out=tmp_path / "again", **QUESTION)
    assert contents(tmp_path / "again") == contents(made / "plan")
    again.save(made / "plan")
    assert [Ledger(community_state(name)).spent for name in WARDS] == [1, 1, 1]
    own = json.loads((community_state("east") / "report.json").read_text())
    assert (own["real"]["population"], own["grant"]) == (1500, again.grants["east"])


def test_fresh_state_gives_other_noise_for_the_same_seed_and_a_kill_spends_nothing_twice(made, tmp_path):
    words = [
        sys.executable,
        "-m",
        "evenhand",
        "plan",
        made / "city.csv",
        *OPTIONS,
        "--out",
        tmp_path / "plan",
    ]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if "generators received" in line and "] 0 of" not in line)
        os.kill(first.pid, signal.SIGKILL)
    assert not (tmp_path / "plan").exists()
    resumed = evenhand(*words[3:], "--json")
    needs = {it["need"] for it in json.loads(resumed.stdout)["communities"]}
    assert not needs & {it.need for it in load_plan(made / "plan").result.communities}
    assert [Ledger(community_state(name)).spent for name in WARDS] == [1, 1, 1]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_plan_leaves_no_copies_of_residents(made, tmp_path, stop):
    def copies():
        return list((tmp_path / "state-home/evenhand").rglob("*.parquet"))

    words = ["plan", made / "city.csv", *OPTIONS, "--out", tmp_path / "plan"]
    with subprocess.Popen([*EVENHAND, *words], stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if "generators received" in line)
        assert len(copies()) == 3
        first.send_signal(stop)
        first.stderr.read()
    if stop == signal.SIGKILL:  # It had no chance to tidy up, so the next plan does.
        evenhand("plan", made / "city.csv", *changed("--budget", "5"), "--out", tmp_path / "plan")
    assert not copies() and not list((tmp_path / "state-home/evenhand/runs").iterdir())


def test_stray_rows_of_a_citywide_file_change_no_community_and_spend_nothing(made, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(made / "state"))
    header, *rows = (made / "city.csv").read_text().splitlines()
    strays = ["9,White,Jane Doe", "9,White,", "9,White", '9,"White,east', "Total,,"]
    (tmp_path / "city.csv").write_text("\n".join([header, *strays, *reversed(rows)]))
    again = plan(tmp_path / "city.csv", by="ward", budget=1_000_000.01, seed=7, **QUESTION)
    assert again.result == load_plan(made / "plan").result
    for problem in ("no other row has", "belong to no community", "too few cells", "totals"):
        assert any(problem in note for note in again.notes)


def test_names_come_from_most_rows_or_the_job_and_a_typo_or_a_code_makes_no_need(tmp_path):
    rows = ['HILL,"45,00"', *['Hill,"40,100"', "Hill,-666666666"] * 500, "hermit,0"]
    (tmp_path / "city.csv").write_text("\n".join(["ward,income", *rows]))
    (tmp_path / "job.toml").write_text('kind = "plan"\ncommunities = ["hill", "hermit"]\n')
    options = {"income": "income", "poverty_line": 30_000, "budget": 9, "epsilon": 100}
    hill, hermit = plan(
        tmp_path / "city.csv", by="ward", job=tmp_path / "job.toml", **options
    ).result.communities
    assert [(it.name, it.population) for it in (hill, hermit)] == [("Hill", 1001), ("hermit", 1)]
    assert hill.need == pytest.approx(29_955, abs=12_000)


def test_weights_households_and_a_job_file_without_privacy(tmp_path):
    (tmp_path / "job.toml").write_text(
        'kind = "plan"\n[residents]\nincome = "Pay"\npoverty_line = [10000, 14000]\nhousehold_size = "size"\n'
        'weight = "w"\nno_privacy = true\n[allocation]\nbudget = 5\n'
    )
    hill = pd.DataFrame({"pay": [4000, -5, None], "size": [2, 3, 1], "w": [10, 30, 5]})
    dale = pd.DataFrame({"pay": [90_000, 1234.5], "size": [1, None], "w": [7, 2]})
    result = plan({"hill": hill, "dale": dale}, job=tmp_path / "job.toml", budget=1000).result
    assert [it.population for it in result.communities] == [45, 9]
    assert [it.need for it in result.communities] == pytest.approx([50_000 + 180_000, 17_531], abs=0.1)
    assert (result.parity, result.spent) == ("undefined", 1000)


def test_allocate_reproduces_a_plan_and_tries_others(made, tmp_path):
    evenhand("allocate", made / "plan", "--out", tmp_path / "same")
    assert contents(tmp_path / "same") == contents(made / "plan")
    from_table = allocate(made / "plan/allocation.csv", budget=1_000_000.01)
    assert from_table.grants == load_plan(made / "plan").grants

    (tmp_path / "limits.csv").write_text('Community;Last year;Cap\nWEST;"$1,500,000";\nnorth;;100\n')
    words = [
        "--budget",
        "2e6",
        "--limits",
        tmp_path / "limits.csv",
        "--floor-share",
        "0.9",
        "--max-unmet",
        "0.8",
    ]
    done = evenhand("allocate", made / "plan", *words, "--out", tmp_path / "other")
    assert "The least budget that leaves at most 80.0% of need unmet is $" in done.stdout, done.stderr
    assert load_plan(tmp_path / "other").grants == {"east": 649_900, "north": 100, "west": 1_350_000}
    assert not (tmp_path / "state-home").exists()


def test_a_new_parity_option_replaces_the_stored_one(made):
    even = allocate(made / "plan", max_gap_per_resident=0, two_sided=True)
    assert even.result.chosen.gap == 0
    assert allocate(even, fairness_lambda=0).grants == load_plan(made / "plan").grants
    assert even.to_frame()["grant"].to_dict() == even.grants


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:100], "'north' is refused"),
        (lambda content: content * 99, "larger than the limit"),
        (lambda content: content[:-1200] + bytes(80) + content[-1120:], "does not match"),
    ],
)
def test_a_damaged_generator_stops_allocate(made, tmp_path, damage, message):
    copy = shutil.copytree(made / "plan", tmp_path / "copy")
    stored = copy / "generators/001.safetensors"
    stored.write_bytes(damage(stored.read_bytes()))
    with pytest.raises(InputError, match=message):
        allocate(copy, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([*ASK, "--advantaged", "White"], "A plan needs --budget"),
        ([*ASK, "--advantaged", "Whte", "--budget", "9"], "Did you mean 'White'?"),
        ([*OPTIONS, "--floor", "5e5"], "floors add up to"),
        (changed("--income", "race"), "not a number"),
        (changed("--income", "incom"), "Did you mean 'income'?"),
        ([*OPTIONS, "--weight", "income"], "--max-weight"),
        (changed("--by", "income"), "1 to 500 communities"),
        ([*OPTIONS, "--lambda", "1", "--max-gap-per-resident", "0"], "not both"),
        (changed("--poverty-line", "12,880,17,420"), "one amount or several"),
    ],
)
def test_bad_input_gets_one_clear_error_and_spends_nothing(made, tmp_path, words, message):
    done = evenhand("plan", made / "city.csv", *words, "--out", tmp_path / "plan", expect=2)
    assert message in done.stderr
    assert not (tmp_path / "plan").exists() and not list(tmp_path.rglob("ledger.sqlite"))


def test_another_job_never_overwrites_a_folder(made, tmp_path):
    before = contents(made / "plan")
    with pytest.raises(InputError, match="already exists"):
        plan(city(), by="ward", budget=5, out=made / "plan", **QUESTION)
    with pytest.raises(InputError, match="already exists"):
        allocate(made / "plan", budget=5, out=made / "plan")
    assert contents(made / "plan") == before and not list(tmp_path.rglob("ledger.sqlite"))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,10,5,yes\nA,10,5,no", "lists 'a' more than once"),
        ("a,10,,yes\nb,10,5,no", "'a' needs a population above zero and a need"),
        ("a,10,-5,yes\nb,10,5,no", "need of -5"),
        ("a,10,5,yes\nb,10,5,", "has '' for 'b'"),
    ],
)
def test_a_faulty_ready_table_is_refused(tmp_path, rows, message):
    (tmp_path / "wards.csv").write_text(f"community,population,need,disadvantaged\n{rows}\n")
    with pytest.raises(InputError, match=message):
        allocate(tmp_path / "wards.csv", budget=5)


def test_the_papers_experiment_trades_need_for_parity(tmp_path):
    result = paper_plan(load_adult(), tmp_path / "plan").result
    assert len(result.communities) == 8
    assert sum(it.population for it in result.communities) == pytest.approx(32_561, abs=250)
    assert {it.disadvantaged for it in result.communities} == {True, False}
    assert abs(result.chosen.gap) < abs(result.by_need.gap) and result.chosen.miss > result.by_need.miss
