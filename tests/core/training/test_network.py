import numpy as np
import pytest
import torch

from evenhand_core.training.basis import PiecewiseLinearBasis
from evenhand_core.training.descent import cross_entropy_gradient
from federated import first_half, setup_of
from lenders import applicants


def test_backpropagation_equals_torchs():
    setup, random = setup_of(applicants(900)), np.random.default_rng(0)
    network, rows = setup.family, first_half(setup).rows
    basis = PiecewiseLinearBasis.centred_on(setup.encoding, setup.usage)
    weights, gains = random.normal(0, 0.3, (2, network.size)), random.normal(size=(2, len(rows)))
    ours = network.gradient(basis, weights, rows, lambda logits: cross_entropy_gradient(logits, gains))

    blocks = torch.tensor(basis.blocks).double()
    change = torch.block_diag(*blocks, torch.eye(rows.width - blocks.shape[0] * blocks.shape[1]))
    inputs = torch.tensor(rows.matrix().toarray()).double() @ change
    for own, model, gain in zip(ours, weights, torch.tensor(gains), strict=True):
        w1, b1, w2, b2, w3, b3 = layers = [
            torch.tensor(it, requires_grad=True) for it in network.tensors(model)
        ]
        logits = (((inputs @ w1 + b1).relu() @ w2 + b2).relu() @ w3 + b3)[:, 0]
        torch.nn.functional.binary_cross_entropy_with_logits(
            logits, (gain > 0).double(), gain.abs()
        ).backward()
        assert own == pytest.approx(torch.cat([it.grad.ravel() for it in layers]).numpy(), abs=1e-9)
        assert network.logits(setup.finished(model[None]), rows)[0] == pytest.approx(logits.detach().numpy())


def test_the_mean_of_two_copies_scores_as_a_model_of_their_mean_weights():
    setup = setup_of(applicants(900))
    network, part = setup.family, first_half(setup)
    copies = np.random.default_rng(0).normal(0, 0.3, (3, 2, network.size)).astype(np.float32)
    expected = [network.logits(it, part.rows) for it in (copies.mean(1), copies[:, 0], copies[:, 1])]
    assert network.logits_of_copies(copies, part.design) == pytest.approx(np.array(expected), abs=1e-4)
