"""Each private question's sensitivity, the noise on it, and the site's ledger."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import norm

from evenhand_client.site.answers import Answers
from evenhand_client.site.delivery import received_files
from evenhand_client.site.ledger import Asker, SiteLedger
from evenhand_client.site.policy import SitePolicy
from evenhand_client.site.private_answers import PrivateAnswerer
from evenhand_client.site.private_records import PrivateRecords
from evenhand_core.errors import RefusedError
from evenhand_core.training import privacy
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.job import TrainJob
from evenhand_core.training.questions import noisy, read_question
from evenhand_core.training.questions.describing import Census, Histograms
from evenhand_core.training.questions.measuring import AuditModel
from evenhand_server.training.run import train
from federated import federation_of
from lenders import applicants

JOB = TrainJob(
    label="repaid",
    positive="yes",
    negative=["no"],
    family="scorecard",
    epsilon=1,
    sites=["a", "b", "c"],
    time="year",
    holdout_after="2020",
    sensitive=[{"name": "owner", "values": ["true", "false"]}],
    columns=[
        {"name": "income", "kind": "number", "common_values": [5, 7]},
        {"name": "since", "kind": "date"},
        {"name": "region", "kind": "category", "categories": ["hill", "port"]},
    ],
)
KNOTS = ((0.0, 6.0, 2000.0), (18000.0, 19000.0))
HEADER = "who,repaid,owner,year,income,since,region"
CELLS = [
    ["ann", "bo", "cy", ""],
    ["yes", "no", "Y", "maybe", ""],
    ["true", "F", "M", "0", "1", "7", ""],
    ["2019", "2021", "soon"],
    ["5", "7", "1.234", '"1,5"', "1e300", "-", "65-", "many", ""],
    ["2020-01-31", "03/04/2020", "13/04/2020", "04/13/2020", "never"],
    ["hill", "PORT", "moon", '"open', ""],
]
ROWS = st.tuples(*map(st.sampled_from, CELLS)).map(",".join)


def questions(encoding, seed):
    """One of each kind, with weights of any size that a coordinator could craft, as a site reads them."""
    random = np.random.default_rng(seed)

    def crafted(*shape):
        return random.normal(size=shape) * 10.0 ** random.choice([-30, -2, 0, 0, 3, 37], shape)

    weights, basis = crafted(2, encoding.width + 1), crafted(encoding.width, 5)
    common = {"share": 0.1, "clip": 10.0 ** random.choice([-20, 0, 20]), "later": bool(seed % 4 == 0)}
    asked = [
        noisy.NoisyCensus(encoding, **common),
        noisy.NoisyHistograms(encoding, **common, edges=((0, 5, 6, 1e9), (18000,))),
        noisy.NoisyUsage(encoding, **common),
        noisy.NoisyGram(encoding, **common, basis=basis),
        noisy.NoisyGradient(encoding, **common, weights=weights, basis=basis, gains=crafted(2, 24)),
        noisy.NoisyDecisions(encoding, **common, weights=weights),
        noisy.NoisyScores(encoding, **common, weights=weights, edges=((-1, 0, 1), (-5, 0, 1e20))),
        noisy.NoisyEffects(encoding, **common, weights=weights),
    ]
    assert set(map(type, asked)) == set(noisy.NOISY_KINDS)
    return [read_question(encoding, it.to_message()) for it in asked]


def answerer_of(folder, lines, job):
    (folder / "rows.csv").write_text("\n".join([HEADER, *lines]) + "\n")
    table = SitePolicy().load_rowwise(folder / "rows.csv", job.needed, (), "a")
    return PrivateAnswerer(PrivateRecords(table, job), Encoding(job, KNOTS))


def sums(folder, lines, job, seed):
    answerer = answerer_of(folder, lines, job)
    return [answerer.clipped_sum(it) for it in questions(answerer.encoding, seed)]


@given(st.lists(ROWS, max_size=25), ROWS, st.integers(0, 25), st.integers(0, 999))
def test_one_line_of_a_file_moves_no_sum_by_more_than_one(tmp_path_factory, lines, added, place, seed):
    folder = tmp_path_factory.getbasetemp()
    before, after = (sums(folder, it, JOB, seed) for it in (lines, [*lines[:place], added, *lines[place:]]))
    assert all(
        np.linalg.norm(first - second) <= 1 + 1e-9 for first, second in zip(before, after, strict=True)
    )


def test_nor_does_a_basis_whose_huge_entries_cancel_in_every_row(tmp_path):
    encoding, random = Encoding(JOB, KNOTS), np.random.default_rng(0)
    basis = np.zeros((encoding.width, 1))
    basis[encoding.spans["region"]], basis[encoding.value_spans["income"]] = 2.0**100, -(2.0**100)
    weights, gains = random.normal(size=(1, encoding.width + 1)), np.ones((1, 24))
    question = noisy.NoisyGradient(encoding, share=0.1, weights=weights, basis=basis, gains=gains)
    lines = [f",yes,true,2019,{5 + it % 3},,{('hill', 'port')[it % 2]}" for it in range(60)]
    found = [answerer_of(tmp_path, lines[:count], JOB).clipped_sum(question) for count in range(40, 60)]
    assert np.abs(np.diff(found, axis=0)).max() <= 1


@given(st.lists(ROWS.filter(lambda it: '"open' not in it), max_size=25), st.integers(0, 999))
def test_nor_do_all_the_rows_of_one_person(tmp_path_factory, lines, seed):
    folder, job = tmp_path_factory.getbasetemp(), JOB.model_copy(update={"person": "who"})
    others = [line for line in lines if not line.startswith("ann,")]
    before, after = (sums(folder, it, job, seed) for it in (lines, others))
    assert all(
        np.linalg.norm(first - second) <= 1 + 1e-9 for first, second in zip(before, after, strict=True)
    )


def test_the_bound_is_reached_so_no_noise_is_wasted(tmp_path):
    lengths = [np.linalg.norm(it) for it in sums(tmp_path, ["ann,yes,true,2019,5,2020-01-31,hill"], JOB, 1)]
    assert lengths[:2] == pytest.approx([1, 1]) and min(lengths) > 0


@pytest.fixture
def answers(tmp_path):
    (tmp_path / "rows.csv").write_text(f"{HEADER}\nann,yes,true,2019,5,2020-01-31,hill\n")
    return Answers(SitePolicy().load_rowwise(tmp_path / "rows.csv", JOB.needed, (), "a"), JOB)


def test_a_private_job_gets_no_exact_answer_and_no_question_that_rows_could_break(answers):
    encoding, weights = Encoding(JOB, KNOTS), np.zeros((1, Encoding(JOB, KNOTS).width + 1))
    for question in (
        Census(encoding),
        Histograms(encoding, ((0,), (0,))),
        AuditModel(encoding, weights[0]),
        noisy.NoisyCensus(encoding, share=0),
        noisy.NoisyUsage(Encoding(JOB, ((6.0, 0.0, 2000.0), KNOTS[1])), share=0.1),
        noisy.NoisyHistograms(encoding, share=0.1, edges=((5, 0), (1,))),
        noisy.NoisyDecisions(encoding, share=0.1, weights=weights + np.nan),
        noisy.NoisyGradient(encoding, share=0.1, weights=weights, basis=weights.T[1:], gains=np.ones((1, 5))),
    ):
        with pytest.raises(RefusedError):
            answers(answers.read(question.to_message()))


def test_any_two_of_three_sites_add_the_noise_that_the_share_pays_for():
    noise = privacy.Noise(JOB, 0.25, 10_000)
    drawn = noise.added_to(np.zeros(10_000))
    assert (drawn * 2**20 % 1 == 0).all()  # So secret shares carry it exactly.
    assert drawn.std() * math.sqrt(2) == pytest.approx(1 / math.sqrt(2 * 0.25 * privacy.rho_for(1)), rel=0.05)
    assert noise.deviation == pytest.approx(drawn.std() * math.sqrt(3), rel=0.05)
    everywhere = replace(noise, job=JOB.model_copy(update={"person": "who"}))
    assert everywhere.deviation == pytest.approx(3 * noise.deviation) and everywhere.cost == pytest.approx(
        noise.cost
    )


def gaussian_epsilon(mu, delta):
    """The exact ε of Gaussian mechanisms whose sensitivities over their noise have the length `mu`.

    It is that of Balle and Wang (2018), and shares nothing with OpenDP's way through ρ.
    """
    return brentq(
        lambda it: norm.cdf(mu / 2 - it / mu) - math.exp(it) * norm.cdf(-mu / 2 - it / mu) - delta, 0, 50
    )


def ask(ledger, answers, share, number, run="first", cap=3):
    question = noisy.NoisyCensus(Encoding(JOB, ()), share=share, clip=1 + number)
    return ledger.answer(
        Asker(run, "subject", cap), question, lambda: answers(answers.read(question.to_message()))
    )


def test_the_spend_agrees_with_an_independent_accountant_and_ends_at_the_jobs_epsilon(tmp_path, answers):
    ledger, squares = SiteLedger(tmp_path), 0
    for number, share in enumerate((0.05, 0.3, 0.15, 0.4999)):
        ask(ledger, answers, share, number)
        squares += 1 / (privacy.Noise(JOB, share, 16).deviation ** 2 * 2 / 3)  # Two sites' noise of three.
        exact = gaussian_epsilon(math.sqrt(squares), 1e-6)
        assert exact <= ledger.spent <= 1.12 * exact
    assert 0.999 < ledger.spent <= 1
    with pytest.raises(RefusedError, match="past its ε of 1"):
        ask(ledger, answers, 0.01, 9)


def test_a_replay_spends_nothing_and_a_new_run_stops_at_the_cap(tmp_path, answers):
    first = ask(SiteLedger(tmp_path), answers, 0.5, 0)
    ledger = SiteLedger(tmp_path)
    half = ledger.spent
    assert (
        ask(ledger, answers, 0.5, 0, run="again", cap=0).tolist() == first.tolist() and ledger.spent == half
    )
    ask(ledger, answers, 0.4999, 1, run="again", cap=1)  # It goes on with the first run's budget.
    assert ledger.spent == pytest.approx(1, abs=0.001)
    with pytest.raises(RefusedError, match="privacy cap"):
        ask(ledger, answers, 0.1, 2, run="third", cap=1.9)
    assert ledger.spent <= 1
    ask(ledger, answers, 0.1, 2, run="third", cap=2)
    assert 1.2 < ledger.spent < 1.4


def test_a_private_job_never_learns_whether_the_sites_own_page_could_be_made():
    federation, job = federation_of(
        applicants(600), family="scorecard", method="fedavg", max_gap=None, epsilon=30
    )
    asked, ask = [], federation.ask
    federation.ask = lambda question: (asked.append(question), ask(question))[1]
    train(federation, job)
    files = received_files(
        asked[-1],
        federation.sites[0],
        lambda *_: 1 / 0,
        site="a",
        run="r",
        epsilon_spent=30,
        compare_alone=True,
    )
    assert len(files) == 2 and "site.html" not in files
