import numpy as np
import pytest
import torch

from evenhand_core.adam import Adam


def test_its_steps_equal_torchs():
    random = np.random.default_rng(0)
    weights = random.normal(size=20)
    theirs = torch.tensor(weights, requires_grad=True)
    adam = Adam(weights, momentum=0.6, memory=0.99, floor=1e-12)
    reference = torch.optim.Adam([theirs], lr=0.05, betas=(0.6, 0.99), eps=1e-12)
    for gradient in random.normal(size=(30, 20)):
        theirs.grad = torch.tensor(gradient)
        reference.step()
        adam.step(gradient, 0.05)
    assert weights == pytest.approx(theirs.detach().numpy())
