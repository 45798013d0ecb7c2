"""Each column's own features for private training, and which of them a wide table keeps."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from evenhand_core.training import Floats
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.questions.noisy import MOST_VALUES

MOST_FEATURES = math.isqrt(2 * MOST_VALUES) - 1
"""The products of so many fit in one answer."""
_RARITY = 0.02
"""A slot with less than this share of the people is not scaled up in full, or its rows would all be cut."""
_PRIOR, _SMOOTHING = 3.0, 0.5
"""Squared penalties on the summed loss: for a category's points, and for a number's rise over its range."""


class _Block(NamedTuple):
    """The features of one span of slots."""

    span: range
    points: Floats
    """Shape (the span's slots, features)."""
    variances: Floats


def spans_of(encoding: Encoding) -> list[range]:
    return [*encoding.spans.values(), *encoding.value_spans.values()]


def prior_precision(encoding: Encoding, span: range, points: Floats) -> Floats:
    """Return the prior's precision for some features, given what each adds to the slots of one span."""
    is_knot = encoding.is_knot[span]
    rises, others = np.diff(points[is_knot], axis=0), points[~is_knot]
    return np.asarray(_PRIOR * others.T @ others + _SMOOTHING * is_knot.sum() * rises.T @ rises)


def standardised(encoding: Encoding, usage: Floats) -> Floats:
    """Return a basis of the constant 1, and of each column's centred slots, scaled to a variance near 1."""
    spans = spans_of(encoding)
    blocks = [_block(span, usage[span].astype(float)) for span in spans if (usage[span] > 0).sum() > 1]
    if sum(len(it.variances) for it in blocks) >= MOST_FEATURES:
        by_block = _leading(encoding, blocks, MOST_FEATURES - 1)
    else:
        by_block = [it.points for it in blocks]
    basis, start = np.zeros((encoding.width, 1 + sum(it.shape[1] for it in by_block))), 1
    basis[spans[0], 0] = 1
    for block, points in zip(blocks, by_block, strict=True):
        basis[block.span, start : (start := start + points.shape[1])] = points
    return basis


def _block(span: range, usage: Floats) -> _Block:
    shares = usage[usage > 0] / usage[usage > 0].sum()
    variances, directions = np.linalg.eigh(np.diag(shares) - np.outer(shares, shares))
    scaled, points = (
        directions[:, 1:] / np.sqrt(variances[1:] + _RARITY),
        np.zeros((len(span), len(shares) - 1)),
    )
    points[usage > 0] = scaled - shares @ scaled
    return _Block(span, points, variances[1:] / (variances[1:] + _RARITY))


def _leading(encoding: Encoding, blocks: list[_Block], count: int) -> list[Floats]:
    """Keep the features along which the prior lets logits vary most: smooth trends, and common values."""
    solved = [eigh(np.diag(it.variances), prior_precision(encoding, it.span, it.points)) for it in blocks]
    too_little = np.sort(np.concatenate([reach for reach, _ in solved]))[::-1][count:].max(initial=0)
    return [
        block.points @ np.linalg.qr(directions[:, reach > too_little]).Q
        for block, (reach, directions) in zip(blocks, solved, strict=True)
    ]
