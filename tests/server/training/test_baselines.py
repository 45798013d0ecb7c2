"""Each baseline's own mechanism does something, and in the right direction."""

import numpy as np
import pytest

from evenhand_client.site.baselines import oversampled, reweighing
from evenhand_core.training.questions.baselines import KernelTotals
from evenhand_server.training.baselines import BASELINES, AgnosticFair, FairFed
from federated import first_half, setup_of
from lenders import applicants

ROWS = applicants(4500)


def outcome_of(method, setup=None):
    return BASELINES[method](setup or setup_of(ROWS, method=method)).run()


def fairest(outcome):
    return min((it for it in outcome.models if it.is_useful), key=lambda it: it.gap)


@pytest.mark.parametrize("method", ["ff-smote", "agnostic-fair", "fedfb", "fairfed"])
def test_each_baseline_learns_and_is_fairer_than_fedavg(method):
    found = fairest(outcome_of(method))
    assert found.utility > 0.6 and found.gap < fairest(outcome_of("fedavg")).gap - 0.01


def test_oversampling_and_reweighing_balance_the_cells():
    part = first_half(setup_of(applicants(1800)))
    grown = oversampled(part)
    assert set(grown.census()[:2].sum(2).ravel()) == {part.census().max()}
    assert grown.rows.matrix().sum(1) == pytest.approx(len(part.job.columns))
    joint = (part.census() * reweighing(part.census()))[:2].sum(2)
    assert joint == pytest.approx(np.outer(joint.sum(1), joint.sum(0)) / joint.sum())


def test_fedfb_closes_the_gap_only_by_what_it_learns(monkeypatch):
    assert fairest(outcome_of("fedfb")).gap < 0.03
    monkeypatch.setattr(BASELINES["fedfb"], "learn", lambda *_: None)
    assert fairest(outcome_of("fedfb")).gap > 0.15


def test_fairfed_moves_weight_away_from_the_site_whose_gap_is_unlike_the_rest():
    odd = ROWS.index % 3 == 0  # At the first site, it is the women who earn more.
    frame = ROWS.assign(sex=ROWS["sex"].where(~odd, ROWS["sex"].map({"Male": "Female", "Female": "Male"})))
    setup = setup_of(frame, method="fairfed")
    weights, ask = [], setup.federation.ask

    def listening(question):
        if question.kind == "train":
            answers = (
                question.unpack(site(site.read(question.to_message()))) for site in setup.federation.sites
            )
            weights.append([it.site_weights[0].mean() for it in answers])
        return ask(question)

    setup.federation.ask = listening
    FairFed(setup).run()
    assert weights[0] == pytest.approx([1, 1, 1], abs=0.02)
    assert weights[-1][0] < 0.7 and min(weights[-1][1:]) > 1


def test_agnostic_fairs_adversary_raises_the_loss_and_changes_the_model(monkeypatch):
    setup = setup_of(ROWS, method="agnostic-fair")
    method = AgnosticFair(setup)
    last = method.run().models[-len(method.grid) :]
    copies = setup.finished(np.stack([it.copies for it in last]))
    sums = setup.federation.ask(KernelTotals(setup.encoding, copies, method.plain_gains, method.share))
    adversarial = (sums.loss * method.mixtures).sum(1) / (sums.weight * method.mixtures).sum(1)
    assert (adversarial > 1.002 * sums.loss.sum(1) / sums.weight.sum(1)).all()

    monkeypatch.setattr(AgnosticFair, "learn", lambda *_: None)
    idle = outcome_of("agnostic-fair", setup).models[-len(last) :]
    assert min(np.abs(a.copies - b.copies).max() for a, b in zip(last, idle, strict=True)) > 0.01
