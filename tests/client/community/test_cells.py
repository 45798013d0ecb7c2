import numpy as np
import pytest
import torch

from evenhand_client.community.cells import Cells
from evenhand_core.planning.generator import LATENTS


def test_shares_and_their_gradient_equal_torchs():
    categories, tables, random = (
        [2, 3, 4, 5],
        [(1,), (0, 3), (0, 1, 2), (0, 1, 2, 3)],
        np.random.default_rng(0),
    )
    logs = random.normal(-1, 0.5, (LATENTS, 14)).astype(np.float32)
    theirs = torch.tensor(logs, requires_grad=True)
    chances, expected = theirs.exp().split(categories, 1), []
    for table in tables:
        operands = [it for variable in table for it in (chances[variable], [9, variable])]
        expected.append(torch.einsum(*operands, list(table)).ravel() / LATENTS)
    shares = torch.cat(expected)
    weights = random.normal(size=len(shares)).astype(np.float32)
    (torch.tensor(weights) @ shares).backward()

    cells = Cells(categories, tables)
    assert cells.shares(logs) == pytest.approx(shares.detach().numpy(), rel=1e-4)
    assert cells.gradient(weights) == pytest.approx(theirs.grad.numpy(), abs=1e-6)
