"""Sites that differ in shape or meaning, and options that must not be lost, as a user meets them."""

import json
import re
import tomllib

import pandas as pd
import pytest
import typer

from deployment import evenhand
from evenhand.cli.app import app
from evenhand.cli.command import with_keys
from lenders import OPTIONS, applicants, three_sites, write_sites


def train(folder, frames, *options, expect=0):
    files = write_sites(folder, frames)
    return evenhand("train", *files, *OPTIONS, *options, "--out", folder / "run", expect=expect)


def result_of(folder):
    return json.loads((folder / "run/result.json").read_text())


def test_a_site_with_other_units_and_one_with_a_reversed_label_stop_the_job(tmp_path):
    frames = three_sites() | {name: applicants(900, seed) for seed, name in enumerate(["hill", "port"], 5)}
    frames["north"]["income"] *= 100
    frames["west"]["repaid"] = frames["west"]["repaid"].map({"yes": "no", "no": "yes"})
    message = train(tmp_path, frames, expect=2).stderr
    assert "At 2 of the 5 sites" in message
    assert re.search(r"north: The values of 'income' here are about \d+ times larger", message)
    assert "west: What predicts repaid = 'yes' at the other sites predicts the opposite" in message
    assert not (tmp_path / "run").exists()


def test_a_column_that_one_site_lacks_is_missing_there(tmp_path):
    frames = three_sites()
    del frames["north"]["years"]
    assert "At 1 of the 3 sites, years is absent" in train(tmp_path, frames).stdout
    assert "years" in [it["name"] for it in result_of(tmp_path)["job"]["columns"]]
    frames["north"].assign(years=None).to_csv(tmp_path / "blank.csv", index=False)
    for name in ("north", "blank"):
        evenhand("predict", tmp_path / "run", tmp_path / f"{name}.csv", "--out", tmp_path / f"{name}.out")
    assert (tmp_path / "north.out").read_text() == (tmp_path / "blank.out").read_text()
    audited = evenhand("audit", tmp_path / "run", *(tmp_path / f"{it}.csv" for it in frames), "--json")
    assert json.loads(audited.stdout)["sites_lacking"] == {"years": 1}


def test_a_local_run_takes_a_sites_mappings(tmp_path):
    frames = three_sites()
    train(tmp_path / "plain", frames)
    frames["west"] = frames["west"].replace({"Male": "m", "Female": "w"}).rename(columns={"income": "lohn"})
    policy = tmp_path / "west.toml"
    policy.write_text('[columns]\nlohn = "income"\n[values.sex]\nm = "Male"\nw = "Female"\n')
    train(tmp_path / "mapped", frames, "--policy", f"west={policy}")
    assert result_of(tmp_path / "mapped")["models"] == result_of(tmp_path / "plain")["models"]
    assert "Did you mean 'west'?" in train(tmp_path, frames, "--policy", f"wets={policy}", expect=2).stderr


def test_the_same_rows_under_another_name_are_refused(tmp_path):
    frames = three_sites()
    frames["west"] = frames["east"].iloc[::-1, ::-1]
    assert "east and west hold the same rows" in train(tmp_path, frames, expect=2).stderr


def test_predict_and_audit_refuse_a_shift_unless_it_is_allowed(tmp_path):
    train(tmp_path, three_sites())
    rows, run, out = applicants(300, 9), tmp_path / "run", tmp_path / "out.csv"
    [shifted] = write_sites(tmp_path, {"shifted": rows.assign(income=rows["income"] / 1000)})
    for command in (
        ["predict", run, shifted, "--out", out],
        ["audit", run, shifted],
        ["audit", run, shifted, tmp_path / "east.csv", tmp_path / "west.csv"],
    ):
        assert "'income' are far smaller" in evenhand(*command, expect=2).stderr
        assert "'income' are far smaller" in evenhand(*command, "--allow-shift").stderr
    assert len(pd.read_csv(out)) == 300


def test_init_writes_each_decision_into_the_job_and_train_follows_it(tmp_path):
    frames = {
        name: it.assign(title=it["sex"].map({"Male": "Sir", "Female": "Madam"}))
        for name, it in three_sites().items()
    }
    files, path = write_sites(tmp_path, frames), tmp_path / "job.toml"
    assert (
        "title (gives sex away)"
        in evenhand("init", *files, *OPTIONS, "--category", "years", "--out", path).stdout
    )
    job = tomllib.loads(path.read_text())
    assert {it["name"]: it["kind"] for it in job["columns"]}["years"] == "category"
    said = evenhand("train", *files, "--job", path, "--keep", "title", "--out", tmp_path / "run").stdout
    assert "title (100%)" in said
    assert "title (100%)" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize(
    "words",
    [
        ["plan", "a.csv", "--sensitive", "race", "--sensitive=sex"],
        ["train", "a.csv", "--label", "x", "--label", "y"],
        ["predict", "run", "a.csv", "--day-first", "--month-first"],
    ],
)
def test_a_repeated_option_is_never_dropped(words):
    assert "is given 2 times" in evenhand(*words, "--out", "unused", expect=2).stderr


@pytest.mark.parametrize("out", ["east.csv/run", "x" * 300])
def test_a_bad_out_is_refused_before_training(tmp_path, out):
    done = evenhand(
        "train", *write_sites(tmp_path, three_sites(100)), *OPTIONS, "--out", tmp_path / out, expect=2
    )
    assert done.stderr.startswith("Error: Cannot write")


def test_advice_names_a_key_where_the_command_has_no_such_option():
    commands = typer.main.get_command(app).commands
    advice = "Name each with --negative, or give --decimal , to it."

    def said_by(command):
        return with_keys(advice, [name for it in commands[command].params for name in it.opts])

    assert said_by("init") == said_by("train") == advice
    assert "--" not in said_by("submit")
    assert "`negative` goes in the job file. `decimal` goes under [reading]" in said_by("submit")
