"""A site answers only what its owner has read, and so nobody can aim a question at one of its people."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pytest
import tomli_w

from deployment import evenhand
from evenhand.cli.kinds import read_job
from evenhand.training.audit import for_audit
from evenhand.training.local import audit_message
from evenhand.training.run import Run
from evenhand_core.errors import StoppedError
from evenhand_core.files import write_folder
from evenhand_core.training.job import SensitiveColumn

SITES = ["east", "north", "west"]


def consent(federation, job, *options, site="east", expect=0):
    places = ["--kit", federation.kit(site), "--data", federation.data(site)]
    done = evenhand("consent", job, *places, *options, expect=expect)
    return done.stdout + done.stderr


def assert_unanswered(federation, job):
    """Submit a job, see that every site waits without opening its file, and return the job's ID."""
    job_id = federation.remote.submit(job).id
    federation.until(job_id, lambda status: status.waiting_for_consent == SITES or status.exit_code)
    for site in SITES:
        assert [it["event"] for it in federation.audit(site, job_id)] == ["lacked consent"]
    assert federation.stored_sums() == []
    return job_id


@pytest.fixture
def clinics(federation):
    """Gives the sites more columns: one patient of east is 97 and has HIV, and each site has one town."""
    for seed, (site, rows) in enumerate(federation.sites.items()):
        random = np.random.default_rng(seed)
        rows = rows.assign(
            age=random.integers(20, 60, len(rows)),
            hiv=random.choice(["neg", "pos"], len(rows), p=[0.9, 0.1]),
            town=f"{site}ham",
        )
        if site == "east":
            rows.loc[0, ["age", "hiv"]] = 97, "pos"
        rows.to_csv(federation.data(site), index=False)
    return federation


def aimed_job(federation, **settings):
    categories = {
        "repaid": ["no", "yes"],
        "hiv": ["neg", "pos"],
        "age": [*map(str, range(20, 60)), "97"],
        "town": [f"{site}ham" for site in SITES],
        "sex": ["Female", "Male"],
    } | settings.pop("categories", {})
    fields = {"label": "repaid", "positive": "yes", "sensitive": ["sex"], "method": "fedavg"} | settings
    used = [fields["label"], *fields["sensitive"]]
    columns = [{"name": name, "kind": "category", "categories": categories[name]} for name in used]
    path = federation.folder / "aimed.toml"
    path.write_text(tomli_w.dumps(fields | {"columns": [*columns, {"name": "income", "kind": "number"}]}))
    return path


def test_a_job_that_reads_one_patient_gets_no_answer_and_no_consent(clinics):
    job = aimed_job(clinics, sensitive=["age", "hiv"], advantaged=["97", "pos"])
    assert_unanswered(clinics, read_job(job))
    before = set(clinics.kit("east").iterdir())
    told = consent(clinics, job, "--allow", "hiv", expect=5)
    assert "'97, pos' singles out 1 person" in told and told.rstrip().endswith("with --allow=age")
    assert set(clinics.kit("east").iterdir()) == before
    places = ["--kit", clinics.kit("east"), "--data", clinics.data("east")]
    assert "singles out 1 person" in evenhand("check", *places, "--job", job, expect=5).stdout

    assert "Allowed by you: The group '97, pos'" in consent(clinics, job, "--allow=hiv", "--allow=AGE")
    clinics.until(clinics.submit(job), lambda status: status.waiting_for == ["north", "west"])


def test_a_job_with_a_group_for_each_site_gets_no_answer_and_no_consent(clinics):
    job = aimed_job(clinics, sensitive=["town", "hiv"])
    assert_unanswered(clinics, read_job(job))
    assert "1 of the 3 values of 'town'" in consent(clinics, job, expect=5)


def test_an_error_does_not_tell_which_site_holds_a_value(clinics):
    others = list(map(str, range(21, 60)))
    job = aimed_job(clinics, label="age", positive="20", negative=others, categories={"age": ["20", *others]})
    assert_unanswered(clinics, read_job(job))
    assert "One is '97'" in consent(clinics, job, expect=2)  # Only east's owner learns it.


@pytest.mark.parametrize(
    "change",
    [
        {"advantaged": ["Male"]},
        {"band": {"years": [29]}},
        {"time": "years", "holdout_after": 28},
        {"person": "region"},
        {"missing": ["nurse"]},
        {"ignore": ["region"]},
        {"use_sensitive": True},
        {"notion": "face"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_job_that_changed_after_consent_gets_no_answer(federation, change):
    assert_unanswered(federation, read_job(federation.job(**change)))


def test_another_limit_seed_or_wait_needs_no_new_consent(federation):
    job = federation.job(
        seed=7, max_gap=0.3, min_ratio=0.5, wait_seconds=30, continue_without_lost_sites=True
    )
    ran = federation.result(federation.submit(job))["job"]
    assert (ran["seed"], ran["max_gap"], ran["min_ratio"]) == (7, 0.3, 0.5)


def test_a_job_waits_and_goes_on_once_each_owner_has_run_the_command_that_status_gives(federation):
    job_id = assert_unanswered(federation, read_job(federation.job(method="fedavg")))
    command = federation.status(job_id)["consent_command"]
    assert (
        f"waiting for east, north, west to consent, with: {command}" in federation.operator("status").stdout
    )

    for site in ("east", "north"):
        own = {"STATE": federation.state(site), "KIT": federation.kit(site), "FILE": federation.data(site)}
        words = [word.replace("STATE", str(own["STATE"])) for word in command.split()[1:]]
        told = evenhand(*(own.get(word, word) for word in words)).stdout
    women = (federation.sites["north"]["sex"] == "Female").sum()
    for fact in ("is a trial", "With: east, west.", "income, occupation", f"Female: {women}", "'fedavg'"):
        assert fact in told
    federation.until(job_id, lambda status: status.waiting_for_consent == ["west"])
    evenhand(*shlex.split(federation.events("west", "needs consent")[-1]["command"])[1:])
    assert federation.result(job_id)["job"]["method"] == "fedavg"


def test_a_withdrawal_counts_from_the_next_step_and_the_job_resumes_after_new_consent(federation):
    job_id = federation.held_job(wait_seconds=6)
    withdrawal = ["consent", federation.job(), "--kit", federation.kit("east"), "--withdraw"]
    federation.until(job_id, lambda status: status.waiting_for == ["west"])
    assert "is withdrawn" in evenhand(*withdrawal).stdout
    answered = federation.audit("east", job_id)
    federation.clear_faults()
    with pytest.raises(
        StoppedError, match=r"No consent from east in 6 s.* `evenhand consent STATE/requests/"
    ):
        federation.remote.result(job_id)
    assert [it["event"] for it in federation.audit("east", job_id)[len(answered) :]] == ["lacked consent"]
    assert "nothing was withdrawn" in evenhand(*withdrawal, expect=2).stderr

    consent(federation, federation.job())
    assert federation.queue(wait_seconds=6) == job_id
    assert federation.remote.result(job_id).keys() == federation.undisturbed.keys()


def test_one_more_row_is_not_summed_until_the_owner_has_been_warned(federation):
    with federation.data("east").open("a") as file:
        file.write("41000,3,nurse,hill,Female,yes\n")
    job_id = federation.queue()
    with pytest.raises(StoppedError, match=r"Declined by east: .* changed since its owner consented"):
        federation.remote.result(job_id)
    assert "sent a share" not in [it["event"] for it in federation.audit("east", job_id)]
    [request] = federation.state("east").glob(f"requests/{job_id}-*")
    assert "sums before and after give them away" in consent(federation, request)


@pytest.fixture
def received(federation):
    return for_audit(Run.from_files(federation.undisturbed).model())


def audited(federation, job_id):
    return json.loads(federation.remote.result(job_id)["result.json"])["figures"]["rows"]


def test_other_weights_under_a_received_models_id_are_audited_only_once_approved(federation, received):
    crafted = replace(received, weights=received.weights * np.float32(1.01), known_as=received.id)
    assert audit_message(crafted).audit.model_id == received.id
    job_id = assert_unanswered(federation, audit_message(crafted))
    for site in SITES:
        [request] = federation.state(site).glob(f"requests/{job_id}-*")
        assert f"digest {crafted.digest[:12]}" in consent(federation, request, site=site)
    assert audited(federation, job_id) == 1800


def test_a_received_model_is_not_audited_on_other_groups(federation, received):
    by_band = SensitiveColumn(name="years", values=("rest", "longest"), cuts=(29,))
    job = received.encoding.job.model_copy(update={"sensitive": (by_band,)})
    regrouped = replace(received, encoding=replace(received.encoding, job=job))
    assert regrouped.digest == received.digest
    assert_unanswered(federation, audit_message(regrouped))


def test_an_audit_of_a_received_model_reads_no_other_column(federation, received):
    job = received.encoding.job.model_copy(update={"time": "diagnosis", "holdout_after": "0"})
    assert_unanswered(
        federation, audit_message(replace(received, encoding=replace(received.encoding, job=job)))
    )


def test_audits_end_with_the_consent_to_the_job_unless_the_run_is_approved(federation, received, tmp_path):
    other_notion = audit_message(for_audit(received, "equalized-odds"))
    assert audited(federation, federation.remote.submit(other_notion).id) == 1800
    for path in federation.folder.glob("kits/*/consent-*"):
        evenhand("consent", path, "--kit", path.parent, "--withdraw")
    job_id = assert_unanswered(federation, audit_message(received))
    write_folder(tmp_path / "run", federation.undisturbed)
    for site in SITES:
        consent(federation, tmp_path / "run", site=site)
    assert audited(federation, job_id) == 1800
