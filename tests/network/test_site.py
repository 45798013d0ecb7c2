"""What a site's owner controls, and what it gets back."""

import json
import stat

import pandas as pd
import pytest

from deployment import evenhand
from evenhand_core.errors import StoppedError
from evenhand_core.files import write_folder


def check(federation, site, expect=0, job=None):
    places = ["--kit", federation.kit(site), "--data", federation.data(site)]
    return evenhand("check", *places, "--job", job or federation.job(), expect=expect).stdout


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        ({"allowed_columns": ["income", "years", "occupation", "sex", "repaid"]}, "do not include region"),
        ({"allowed_jobs": ["audit"]}, "do not include train"),
        ({"smallest_cohort": 4}, "needs 4 sites, and the job has 3"),
        ({"values": {"sex": {"Own spelling": []}}}, "is not valid. Its owner can see why"),
        ({"columns": {"smallest_cohort": 4}}, "is not valid. Its owner can see why"),
    ],
    ids=["columns", "jobs", "cohort", "invalid", "misplaced"],
)
def test_a_site_declines_what_its_policy_forbids_and_sends_nothing(federation, policy, reason):
    federation.set_policy("north", **policy)
    job_id = federation.queue()
    with pytest.raises(StoppedError, match=f"Declined by north: .*{reason}"):
        federation.remote.result(job_id)
    [entry] = federation.audit("north", job_id)
    assert entry["event"] == "declined" and reason in entry["sent"]


def test_an_emptied_policy_allows_nothing(federation):
    (federation.kit("north") / "policy.toml").write_text("")
    with pytest.raises(StoppedError, match=r"Declined by north: Its policy\.toml is not valid"):
        federation.train()
    assert "policy.toml is empty" in check(federation, "north", expect=2)


def test_a_policy_counts_from_the_next_step_and_the_job_resumes_once_it_allows(federation):
    job_id = federation.held_job()
    federation.set_policy("west", allowed_jobs=[])
    federation.clear_faults()
    with pytest.raises(StoppedError, match="Declined by west"):
        federation.remote.result(job_id)
    federation.set_policy("west")
    assert federation.queue() == job_id
    assert federation.remote.result(job_id) == federation.undisturbed


def test_a_sites_own_names_and_values_give_the_same_model(federation):
    own = federation.sites["north"].rename(columns={"sex": "Geschlecht"})
    own = own.replace({"Male": "m", "Female": "w", "yes": "ja", "no": "nein"})
    own.to_csv(federation.data("north"), index=False, sep=";")
    assert "PROBLEM" in check(federation, "north", expect=2)
    values = {"sex": {"m": "Male", "w": "Female"}, "repaid": {"ja": "yes", "nein": "no"}}
    federation.set_policy("north", columns={"Geschlecht": "sex"}, values=values)
    federation.consent()
    assert federation.train() == federation.undisturbed


def test_a_file_that_changes_during_a_run_is_declined_until_restored(federation):
    job_id, original = federation.held_job(), federation.data("west").read_bytes()
    federation.sites["west"][:-1].to_csv(federation.data("west"), index=False)
    federation.clear_faults()
    with pytest.raises(StoppedError, match=r"Declined by west: .* has changed .* can restore it"):
        federation.remote.result(job_id)
    federation.data("west").write_bytes(original)
    assert federation.remote.result(federation.queue()) == federation.undisturbed
    assert len({it["run"] for it in federation.audit("west", job_id)}) == 1


def test_a_site_sends_nothing_until_it_has_confirmed_the_trustee(federation):
    (federation.kit("east") / "trustee.fingerprint").unlink()
    with pytest.raises(StoppedError, match=r"Declined by east: .* `evenhand trust`"):
        federation.train()
    assert "has not confirmed the trustee's key" in check(federation, "east", expect=5)


def test_the_audit_log_has_every_step_and_the_site_gets_the_model(federation):
    job_id = federation.queue()
    files = federation.remote.result(job_id)
    read, *sent = federation.audit("east", job_id)
    assert read["event"] == "read the file" and set(read["columns"]) == set(federation.sites["east"])
    opened = [it for it in federation.events("trustee", "opening") if it["run"] == read["run"]]
    assert [it["step"] for it in sent] == [it["step"] for it in opened] == list(range(len(sent)))
    assert all(it["cohort"] == list(federation.sites) and it["bytes"] > 8 * it["values"] for it in sent)

    folder = federation.state("east") / "results" / read["run"]
    [model] = folder.rglob("*.safetensors")
    assert model.read_bytes() == files[str(model.relative_to(folder))]
    own = json.loads((folder / "site.json").read_text())
    assert own["model"] == json.loads(files["result.json"])["chosen"]
    assert own["held"]["rows"] == len(federation.sites["east"])
    assert (
        json.loads(evenhand("audit", folder, federation.data("east"), "--json").stdout)["model"]
        == own["model"]
    )
    assert (folder / "site.html").exists()
    assert not any(stat.S_IMODE(it.stat().st_mode) & 0o077 for it in [folder, *folder.iterdir()])


def test_a_site_that_does_not_train_alone_says_nothing_of_what_joining_was_worth(federation):
    federation.set_policy("east", compare_alone=False)
    federation.remote.result(job_id := federation.queue())
    run = federation.audit("east", job_id)[0]["run"]
    east, west = (
        (federation.state(it) / "results" / run / "site.html").read_text() for it in ("east", "west")
    )
    assert "Was joining worth it?" in west and "joining" not in east and "too few" not in east


def test_an_audit_over_the_network_equals_one_on_the_pooled_rows(federation, tmp_path):
    write_folder(tmp_path / "run", federation.undisturbed)
    pd.concat(federation.sites.values()).to_csv(tmp_path / "pooled.csv", index=False)
    pooled = json.loads(evenhand("audit", tmp_path / "run", tmp_path / "pooled.csv", "--json").stdout)
    summed = json.loads(federation.operator("audit", tmp_path / "run", "--json").stdout)
    assert summed["figures"] == pooled["figures"] and summed["sites"] == list(federation.sites)

    federation.set_policy("east", allowed_jobs=["train"])
    assert "do not include audit" in federation.operator("audit", tmp_path / "run", expect=4).stderr


def test_check_says_what_is_right_and_what_will_leave_and_sends_no_share(federation):
    before, told = federation.audit("east"), check(federation, "east")
    positives = (federation.sites["east"]["repaid"] == "yes").sum()
    for fact in (
        "knows you as east",
        "in 600 rows",
        f"{positives} rows are yes",
        "What leaves",
        "Consent: given",
        "Ready",
    ):
        assert fact in told
    assert federation.audit("east") == before


def test_check_reports_every_problem_at_once(federation):
    federation.sites["east"].drop(columns="repaid").to_csv(federation.data("east"), index=False)
    (federation.kit("east") / "trustee.pub").write_text("not a key")
    settings = federation.kit("east") / "kit.toml"
    settings.write_text(settings.read_text().replace(*federation.addresses.values()))  # Nobody listens there.
    problems = [line for line in check(federation, "east", expect=6).splitlines() if "PROBLEM" in line]
    for problem, cause in zip(problems, ["does not answer", "trustee.pub", "repaid"], strict=True):
        assert cause in problem
