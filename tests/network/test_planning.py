"""A planner and three communities as long-running services. Each test asks a question of its own."""

import json

import pandas as pd
import pytest
import tomli_w

from city import QUESTION, WARDS, true_need, ward
from deployment import Deployment, eventually
from evenhand.planning import GrantPlan
from evenhand.remote import Remote
from evenhand_client.community.check import check_community
from evenhand_client.community.ledger import Ledger
from evenhand_core.errors import InputError, RefusedError, StoppedError, TooNoisyError
from evenhand_core.planning.job import PlanJob
from evenhand_core.planning.question import Question
from evenhand_core.service.kit import Kit
from evenhand_core.service.link import Link
from evenhand_core.service.versions import support_for
from evenhand_planner.store import PlanStore
from evenhand_proto.v1 import operator_pb2, planning_pb2
from evenhand_proto.v1.planning_pb2_grpc import PlanningStub


class Town(Deployment):
    """The community "by-hand" has a kit and no process, so that a test can speak for it."""

    def __init__(self, folder):
        super().__init__(folder, communities={name: ward(9, 0.5, 9) for name in (*WARDS, "by-hand")})
        self.link = Link(self.opened("operator"), "planner", patience=60)
        self.remote = Remote(self.link)

    def opened(self, name):
        return Kit.open(self.kit(name))

    def set_policy(self, name, **policy):
        super().set_policy(name, **{"max_epsilon": 1e6} | policy)

    def submit(self, line, job=(), **question):
        fields = {"communities": list(WARDS), "allocation": {"budget": 1e6}} | dict(job)
        checked = PlanJob(residents=QUESTION | {"poverty_line": line} | question, **fields)
        return self.remote.submit(operator_pb2.Job(plan=checked.to_message())).id

    def result(self, job):
        return GrantPlan.from_files(self.remote.result(job))

    def until(self, job, wanted):
        status = operator_pb2.JobStatus(id=job)
        while not wanted(status):
            status = self.remote.watch(status)

    def audit(self, name, event, job):
        path = self.state(name) / "audit.jsonl"
        lines = map(json.loads, path.read_text().splitlines() if path.exists() else ())
        return [line for line in lines if (line["event"], line["job"]) == (event, job)]

    def spent(self):
        return pd.Series({name: Ledger(self.state(name)).spent for name in WARDS})


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    town = Town(tmp_path_factory.mktemp("town"))
    try:
        for name in WARDS:
            town.state(name).mkdir(parents=True)
        yield town.start("planner", *WARDS)
    finally:
        town.link.channel.close()
        town.stop()


@pytest.fixture
def town(running):
    for name, shape in WARDS.items():
        if running.data(name).read_bytes() != (rows := ward(*shape).to_csv(index=False).encode()):
            running.data(name).write_bytes(rows)  # A community then waits for the file to be at rest.
        running.free_disk(name)
        running.set_policy(name)
    return running


def test_a_job_file_gives_a_plan_and_each_community_its_grant(town, tmp_path):
    own_words = ward(*WARDS["west"]).rename(columns={"income": "PAY"}).replace("White", "W")
    own_words.to_csv(town.data("west"), index=False)
    town.set_policy("west", columns={"PAY": "income"}, values={"race": {"W": "White"}})
    job = {"kind": "plan", "communities": list(WARDS), "residents": QUESTION, "allocation": {"budget": 1e6}}
    (tmp_path / "job.toml").write_text(tomli_w.dumps(job))
    town.operator("submit", tmp_path / "job.toml", "--out", tmp_path / "plan")

    table = pd.read_csv(tmp_path / "plan/allocation.csv", index_col="community")
    assert table["disadvantaged"].tolist() == [True, False, False]
    for index, (name, shape) in enumerate(WARDS.items()):
        assert table["need"][name] == pytest.approx(true_need(ward(*shape)), rel=0.05)
        job_id = town.remote.jobs()[-1].id
        [released], [granted] = town.audit(name, "released", job_id), town.audit(name, "granted", job_id)
        assert released["bytes"] == (tmp_path / f"plan/generators/00{index}.safetensors").stat().st_size
        assert granted["grant"] == table["grant"][name]
        assert "rows have no income figure" in (town.state(name) / "report.html").read_text()
    assert not any("rows have" in log.read_text() for log in town.folder.glob("*.log"))


def test_an_absent_community_is_named_and_the_job_resumes(town):
    before = town.spent()
    town.kill("west")
    job = town.submit(21_000, {"wait_seconds": 4})
    with pytest.raises(StoppedError, match=r"No generator came from .*west"):
        town.result(job)
    town.start("west")
    for _ in range(10):  # On a busy machine, starting may take longer than the job waits.
        assert town.submit(21_000, {"wait_seconds": 4}) == job
        town.until(job, lambda status: status.state in (status.DONE, status.STOPPED))
        if town.remote.jobs()[-1].state == operator_pb2.JobStatus.DONE:
            break
    assert min(town.result(job).grants.values()) > 0
    assert (town.spent() - before == 1).all()


def test_kills_of_every_role_lose_nothing_and_spend_nothing_twice(town):
    before = town.spent()
    job = town.submit(22_000)
    eventually(lambda: town.audit("east", "asked", job))
    town.kill("east")  # In mid-training.
    town.until(
        job, lambda status: status.progress.startswith(("2 of", "Alloc")) or status.state == status.DONE
    )
    town.kill("planner")
    town.kill("north")  # It has released, and has not heard its grant.
    town.start("planner")
    town.start("east")
    first = town.result(job)
    town.start("north")
    assert town.result(town.submit(22_000)) == first
    assert town.audit("north", "granted", job)[0]["grant"] == first.grants["north"]
    assert (town.spent() - before == 1).all()


@pytest.mark.parametrize(
    ("line", "question", "policy", "reason"),
    [
        (23_000, {"no_privacy": True}, {}, "allow_no_privacy"),
        (24_000, {}, {"max_epsilon": 0.5}, "privacy cap"),
        (25_000, {}, {"allowed_columns": ["income"]}, "do not include race"),
    ],
)
def test_a_community_declines_until_its_owner_consents(town, line, question, policy, reason):
    town.set_policy("north", **policy)
    before, alone = town.spent(), {"communities": ["north"]}
    with pytest.raises(StoppedError, match=f"north declines: .*{reason}"):
        town.result(town.submit(line, alone, **question))
    assert (town.spent() == before).all()
    town.set_policy("north", allow_no_privacy=True)
    assert town.result(town.submit(line, alone, **question)).grants == {"north": 1e6}


def test_a_fault_in_a_file_is_shown_to_its_owner_alone(town):
    town.data("east").write_text("income,race\n1,White\nJane Doe,White\n")
    town.set_policy("east", allow_no_privacy=True)
    with pytest.raises(StoppedError, match="east declines: Its file or policy cannot be used"):
        town.result(town.submit(26_000, {"communities": ["east"]}, no_privacy=True))
    written = [
        *town.folder.glob("*.log"),
        *(town.state("planner")).iterdir(),
        town.state("east") / "audit.jsonl",
    ]
    assert not any(b"Jane" in path.read_bytes() for path in written)
    with pytest.raises(InputError) as fault:
        check_community(town.opened("east"), town.data("east"), Question(**QUESTION, no_privacy=True))
    assert "Jane Doe" in fault.value.for_owner()


def nearly_exact(town, content, **reading):
    """East's estimate for a file, at an ε that leaves noise of a few hundredths of a resident."""
    town.data("east").write_bytes(content)
    town.set_policy("east", reading=reading)
    job = town.submit(30_000, {"communities": ["east"], "allow_no_advantaged": True}, epsilon=100)
    return town.result(job).result.communities[0]


@pytest.mark.parametrize("reading", [{}, {"decimal": "."}])
def test_one_row_cannot_change_how_the_others_are_read(town, reading):
    rich = b"income,race\n" + b'"40,100",White\n' * 1000
    found = nearly_exact(town, rich + b'"45,00",White\n', **reading)
    assert found.population == 1001
    assert found.need == pytest.approx(0 if reading else 29_955, abs=12_000)


@pytest.mark.parametrize(
    "rows",
    [b"", b",White\n", b"Jane Doe,White\n", b'"7,White\n', b"7,White,Jane\n", b"Total,7\n", b"7,Jan\xe9\n"],
)
def test_no_row_decides_whether_a_release_happens(town, rows):
    assert nearly_exact(town, b"income,race\n" + rows).population == 1
    written = [*town.folder.glob("*.log"), town.state("east") / "audit.jsonl"]
    assert not any(b"Jane" in path.read_bytes() or b"Some rows" in path.read_bytes() for path in written)


def test_sorting_a_file_spends_nothing(town):
    first = town.result(town.submit(32_000))
    before = town.spent()
    ward(*WARDS["east"]).sort_values("income").to_csv(town.data("east"), index=False)
    assert town.result(town.submit(32_000)) == first
    assert (town.spent() == before).all()


def test_the_planner_keeps_generators_only_while_their_job_is_under_way(town):
    done = town.submit(33_000, {"communities": ["east"]})
    [content] = town.result(done).generators
    store = PlanStore(town.state("planner"))
    assert not store.generators(done)
    waiting = town.submit(33_000, {"communities": ["east", "by-hand"]})
    assert eventually(lambda: store.generators(waiting)) == {"east": content}
    town.remote.cancel(waiting)
    files = list(town.state("planner").glob("plans.sqlite*"))
    eventually(lambda: not any(content[-200:] in it.read_bytes() for it in files), 20)


def test_a_stopped_plan_that_is_submitted_again_uses_the_new_file(town):
    town.set_policy("north", allowed_columns=[])
    town.kill("north")
    job, before = town.submit(36_000), town.spent()
    town.until(job, lambda status: status.waiting_for == ["north"])
    town.start("north")
    with pytest.raises(StoppedError, match="north declines"):
        town.result(job)
    town.set_policy("north")
    ward(700, 0.2, 22_000).to_csv(town.data("east"), index=False)
    assert town.submit(36_000) == job
    assert town.result(job).result.communities[0].population == pytest.approx(700, abs=100)
    assert (town.spent() - before).to_dict() == {"east": 2, "north": 1, "west": 1}


@pytest.mark.parametrize(("line", "name"), [(37_000, "north"), (38_000, "planner")])
def test_a_full_disk_pauses_a_plan_and_spends_nothing_twice(town, line, name):
    before, moved = town.spent(), town.data("north").rename(town.folder / "away.csv")
    job = town.submit(line)
    town.until(job, lambda status: "Paused at north: Cannot read" in status.message)
    town.fill_disk(name)
    moved.rename(town.data("north"))
    town.until(
        job, lambda status: "Cannot write" in status.message and str(town.state(name)) in status.message
    )
    town.free_disk(name)
    assert min(town.result(job).grants.values()) > 0
    assert (town.spent() - before == 1).all()


def test_a_file_that_is_being_copied_is_not_released_until_it_is_whole(town):
    before, content = town.spent(), town.data("east").read_bytes()
    with town.data("east").open("wb", buffering=0) as file:
        written = file.write(content[: len(content) // 2])
        job = town.submit(39_000)
        while "Something is writing" not in town.remote.watch(operator_pb2.JobStatus(id=job)).message:
            written += file.write(content[written : written + 1])
        file.write(content[written:])
    assert town.result(job).result.communities[0].population == pytest.approx(WARDS["east"][0], abs=100)
    assert (town.spent() - before == 1).all()


def test_a_ledger_that_is_cut_or_replaced_by_an_older_copy_allows_no_release(town):
    alone, path = {"communities": ["east"]}, town.state("east") / "ledger.sqlite"
    older = path.read_bytes()
    town.result(town.submit(40_000, alone))
    latest, before = path.read_bytes(), town.spent()["east"]
    path.write_bytes(b"")
    try:
        job = town.submit(41_000, alone)
        town.until(job, lambda status: "ledger.sqlite is damaged" in status.message)
        path.write_bytes(older)
        town.until(job, lambda status: "ledger.sqlite is missing or out of date" in status.message)
        assert not town.audit("east", "released", job) and path.read_bytes() == older
    finally:
        path.write_bytes(latest)
    assert town.result(job).grants == {"east": 1e6} and town.spent()["east"] == before + 1


def test_a_mistyped_group_fails_the_job_and_check_explains_it(town):
    with pytest.raises(InputError, match="Check the spelling"):
        town.result(town.submit(27_000, advantaged="Whte"))
    question = Question(**QUESTION | {"poverty_line": 27_000, "advantaged": "Whte"})
    told = "\n".join(check_community(town.opened("east"), town.data("east"), question, town.state("east")))
    assert "Did you mean 'White'?" in told and "costs nothing more" in told


def test_a_plan_with_too_much_noise_is_not_issued_and_its_releases_are_kept(town):
    job = town.submit(34_000, epsilon=0.005)
    with pytest.raises(TooNoisyError, match=r"least certain grants are .*(east|north|west)"):
        town.result(job)
    before = town.spent()
    accepted = town.submit(34_000, {"allocation": {"budget": 1e6, "max_misplaced": 1}}, epsilon=0.005)
    assert town.result(accepted).result.ledger_total == before.max()
    assert (town.spent() == before).all() and not town.audit("east", "granted", job)
    with pytest.raises(InputError, match="needs no planner"):
        town.submit(34_000, {"forecast": True})


def test_the_cap_counts_the_privacy_of_attributes_too(town):
    town.set_policy("north", max_epsilon=(before := town.spent()["north"]) + 1.5)
    attributes = {"attributes": [{"column": "race", "values": ["Black"]}], "attribute_epsilon": 1}
    with pytest.raises(StoppedError, match="ε = 2 would pass its privacy cap"):
        town.result(town.submit(35_000, {"communities": ["north"]}, **attributes))
    assert town.spent()["north"] == before


def test_impossible_terms_are_refused_at_submission(town):
    with pytest.raises(InputError, match="floors add up"):
        town.submit(28_000, {"allocation": {"budget": 10, "floor": 5}})
    with pytest.raises(InputError, match="Did you mean 'north'"):
        town.submit(28_000, {"communities": ["nrth"]})


@pytest.mark.parametrize(
    ("content", "reason"), [(b"junk", "not a whole"), (bytes(99_000), "larger than")], ids=len
)
def test_a_bad_generator_stops_the_job_by_name(town, content, reason):
    job = town.submit(29_000 + len(content), {"communities": ["by-hand"]})
    with Link(town.opened("by-hand"), "planner", patience=5) as link:
        planner = link.stub(PlanningStub)
        assert (
            link.call(
                lambda: planner.Await(planning_pb2.Receipt(support=support_for(Question.features_known())))
            ).job
            == job
        )
        with pytest.raises(RefusedError):
            link.call(lambda: planner.Push(planning_pb2.Release(job=job, generator=bytes(5 << 20))))
        with pytest.raises(RefusedError, match="role community"):
            town.link.call(lambda: PlanningStub(town.link.channel).Push(planning_pb2.Release(job=job)))
        link.call(lambda: planner.Push(planning_pb2.Release(job=job, generator=content)))
    with pytest.raises(StoppedError, match=f"'by-hand' is refused: it is {reason}"):
        town.result(job)


def test_cancelling_a_waiting_job_frees_the_planner(town):
    job = town.submit(31_000, {"communities": ["by-hand"]})
    town.until(job, lambda status: status.waiting_for == ["by-hand"])
    town.remote.cancel(job)
    assert town.result(town.submit(31_000, {"communities": ["east"]})).grants == {"east": 1e6}
