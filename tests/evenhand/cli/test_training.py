"""split, init, train, predict and audit, as a user types them."""

import json
import resource
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from deployment import evenhand
from lenders import OPTIONS, applicants, three_sites, write_sites


def result_of(run):
    return json.loads((run / "result.json").read_text())


def train(folder, frames, *options, expect=0):
    return evenhand(
        "train", *write_sites(folder, frames), *OPTIONS, *options, "--out", folder / "run", expect=expect
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    done = train(folder, three_sites())
    assert "Round 16 of 16" in done.stderr
    assert "FedAvg" in done.stdout
    return folder / "run"


def test_a_run_folder_holds_the_result_the_report_and_the_models(run):
    models = {f"models/{model['id']}.safetensors" for model in result_of(run)["models"]}
    files = {str(path.relative_to(run)) for path in run.rglob("*") if path.is_file()}
    assert files == {"result.json", "report.html", *models}


def test_column_order_spelling_and_extra_columns_leave_the_model_the_same(run, tmp_path):
    frames = {
        name: it.assign(id=range(len(it)), ref=[f"{name}{row}" for row in it.index])
        for name, it in three_sites().items()
    }
    frames["east"] = frames["east"].iloc[:, ::-1].assign(theirs_alone="x")
    frames["west"] = (
        frames["west"]
        .rename(columns=str.upper)
        .map(lambda it: f" {it.upper()} " if isinstance(it, str) else it)
    )
    assert "id (an ID), ref (an ID" in train(tmp_path, frames).stdout
    assert list(result_of(tmp_path / "run")["job"]["left_out"]) == ["id", "ref", "sex", "theirs_alone"]
    assert result_of(tmp_path / "run")["models"] == result_of(run)["models"]


def test_the_seed_changes_the_model_and_a_site_may_lack_a_category(run, tmp_path):
    frames = three_sites()
    frames["east"] = frames["east"].query("region != 'hill'")
    printed = json.loads(train(tmp_path, frames, "--seed", 7, "--json").stdout)
    assert printed == result_of(tmp_path / "run")
    assert printed["unconstrained"] != result_of(run)["unconstrained"]
    assert printed["job"]["columns"] == result_of(run)["job"]["columns"]


def test_merged_drafts_train_the_same_model(run, tmp_path):
    sites = write_sites(tmp_path, three_sites())
    for site in sites:
        evenhand("init", site, "--out", site.with_suffix(".toml"))
    evenhand("init", *(site.with_suffix(".toml") for site in sites), "--out", tmp_path / "job.toml")
    train(tmp_path, three_sites(), "--job", tmp_path / "job.toml")
    assert result_of(tmp_path / "run")["chosen"] == result_of(run)["chosen"]


def test_a_draft_leaves_out_ids_and_rare_values(tmp_path):
    frame = applicants(300_000).assign(
        ref=lambda it: "r" + it.index.astype(str), customer_id=lambda it: it.index * 977
    )
    frame.loc[:8, "occupation"] = "astronaut"
    evenhand("init", *write_sites(tmp_path, {"own": frame}), "--out", tmp_path / "job.toml")
    draft = tomllib.loads((tmp_path / "job.toml").read_text())
    assert set(draft["left_out"]) == {"ref", "customer_id"}
    assert "astronaut" not in str(draft)


def test_predictions_keep_row_order_and_ignore_it(run, tmp_path):
    frame = applicants(2000, 9).drop(columns=["sex", "repaid"]).assign(key=range(2000))
    frame.loc[:9, "occupation"], frame.loc[10:19, "income"] = "pilot", None
    for path in write_sites(tmp_path, {"plain": frame, "shuffled": frame.sample(frac=1, random_state=0)}):
        evenhand("predict", run, path, "--copy-column", "key", "--out", path.with_suffix(".out"))
    plain, shuffled = (
        pd.read_csv(tmp_path / f"{it}.out", dtype={"model": str}) for it in ("plain", "shuffled")
    )
    assert plain["key"].tolist() == frame["key"].tolist()
    assert plain.equals(shuffled.sort_values("key", ignore_index=True))
    assert plain["prediction"].eq(plain["score"] > 0.5).all()
    assert set(plain["model"]) == {result_of(run)["chosen"]}


def test_any_model_of_the_front_can_be_used_by_its_id(run):
    other, data = result_of(run)["unconstrained"], run.parent / "east.csv"
    chosen, free = (
        json.loads(evenhand("audit", run, data, "--json", *it).stdout) for it in ([], ["--model", other])
    )
    assert free["model"] == other
    assert free["figures"]["gap"] > chosen["figures"]["gap"] + 0.05
    assert "No one model" in evenhand("audit", run, data, "--model", "nonsense", expect=2).stderr


def test_a_damaged_model_is_refused(run, tmp_path):
    copy = Path(shutil.copytree(run, tmp_path / "run"))
    file = copy / f"models/{result_of(run)['chosen']}.safetensors"
    file.write_bytes(file.read_bytes()[:-4] + b"oops")
    assert "is damaged" in evenhand("audit", copy, run.parent / "east.csv", expect=2).stderr


@pytest.mark.parametrize(("key", "value"), [("missing", ["0"]), ("positive", "no")])
def test_an_edit_that_would_change_the_decisions_is_refused(run, tmp_path, key, value):
    copy, result = Path(shutil.copytree(run, tmp_path / "run")), result_of(run)
    result["job"] |= {key: value, "negative": ["maybe"]}
    for result["format"] in (1, 2):
        (copy / "result.json").write_text(json.dumps(result))
        refused = evenhand("predict", copy, run.parent / "east.csv", "--out", tmp_path / "out.csv", expect=2)
        assert "does not belong to this run's result.json" in refused.stderr


def test_no_fair_model_is_a_failure_that_keeps_the_front(tmp_path):
    frames = {
        name: it[["sex"]].assign(title=it["sex"], repaid=np.where(it["sex"] == "Male", "yes", "no"))
        for name, it in three_sites().items()
    }
    assert (
        "No useful model meets the limit, a gap of at most 2 points"
        in train(tmp_path, frames, "--keep", "title", expect=3).stderr
    )
    result = result_of(tmp_path / "run")
    assert result["chosen"] is None
    evenhand("predict", tmp_path / "run", tmp_path / "east.csv", "--out", tmp_path / "a.csv", expect=3)
    evenhand("audit", tmp_path / "run", tmp_path / "east.csv", "--model", result["unconstrained"])


def test_split_holds_out_scikit_learns_test_rows_and_loses_none(tmp_path):
    frame = applicants(1001).assign(row=range(1001))
    [data] = write_sites(tmp_path, {"all": frame})
    evenhand(
        "split", data, "--by", "years", "--at", "10,20", "--test", 0.2, "--seed", 3, "--out", tmp_path / "out"
    )
    files = {path.stem: pd.read_csv(path) for path in (tmp_path / "out").iterdir()}
    assert set(files["test"]["row"]) == set(
        train_test_split(np.arange(1001), test_size=0.2, random_state=3)[1]
    )
    assert set(files["years-10-to-20"]["years"]) == set(range(10, 20))
    assert pd.concat(files.values()).sort_values("row", ignore_index=True).equals(frame)


def at_north(change):
    return lambda frames: frames | {"north": change(frames["north"])}


def everywhere(change):
    return lambda frames: {name: change(frame) for name, frame in frames.items()}


def wide(frame):
    return frame.join(pd.DataFrame(np.ones((len(frame), 600))).add_prefix("x"))


BAD_INPUT = {
    "no label column": (
        at_north(lambda it: it.drop(columns="repaid")),
        [],
        "north.csv has no column 'repaid'",
    ),
    "most inputs absent": (at_north(lambda it: it[["income", "sex", "repaid"]]), [], "north has no column"),
    "mistyped column": (dict, ["--label", "repayd"], "Did you mean 'repaid'?"),
    "mistyped ignore": (dict, ["--ignore", "regoin"], "Did you mean 'region'?"),
    "unknown label value": (dict, ["--positive", "sure"], "'sure' never occurs"),
    "unknown group": (dict, ["--advantaged", "Mael"], "Did you mean 'Male'?"),
    "empty file": (at_north(lambda it: pd.DataFrame()), [], "north.csv"),
    "header only": (at_north(lambda it: it[:0]), [], "north.csv has no rows"),
    "one class": (everywhere(lambda it: it.assign(repaid="yes")), [], "needs both classes"),
    "one group": (everywhere(lambda it: it.assign(sex="Male")), [], "only one group"),
    "two sites": (lambda frames: dict(list(frames.items())[:2]), [], "Too few sites"),
    "labels spelled apart": (
        at_north(lambda it: it.assign(repaid=it["repaid"].map({"yes": "paid", "no": "unpaid"}))),
        [],
        "has the values",
    ),
    "groups spelled apart": (
        at_north(lambda it: it.assign(sex=it["sex"].str[0])),
        [],
        "share no value of 'sex'",
    ),
    "a word among numbers": (
        at_north(lambda it: it.assign(income=["lots", *it["income"][1:]])),
        [],
        "'lots'",
    ),
    "unknown method": (dict, ["--method", "best"], "'fairtrade'"),
    "too many groups": (everywhere(lambda it: it.assign(sex=it.index % 70)), [], "from 2 to 64 groups"),
    "too many columns": (everywhere(wide), [], "500 at most"),
    "too many sites": (
        lambda frames: {f"s{it}": frames["east"][:1] for it in range(1001)},
        [],
        "limit is 1,000",
    ),
}


def cap_memory_and_time():
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.parametrize(("change", "options", "message"), BAD_INPUT.values(), ids=BAD_INPUT)
def test_bad_input_gets_one_message_before_training(tmp_path, change, options, message):
    given = dict(zip((OPTIONS + options)[::2], (OPTIONS + options)[1::2], strict=True))
    files = write_sites(tmp_path, change(three_sites(300)))
    words = [
        "train",
        *files,
        *(f"{name}={value}" for name, value in given.items()),
        "--out",
        tmp_path / "run",
    ]
    [line] = evenhand(*words, expect=2, preexec_fn=cap_memory_and_time).stderr.splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()


def test_a_taken_output_is_left_alone(run):
    before = (run / "result.json").read_bytes()
    assert "already exists" in train(run.parent, three_sites(), "--seed", 1, expect=2).stderr
    evenhand("predict", run, run.parent / "east.csv", "--out", run / "result.json", expect=2)
    assert (run / "result.json").read_bytes() == before
