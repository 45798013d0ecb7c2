"""The family `scorecard`: each column gives points by itself, and the logit is their sum and a base.

A finished scorecard is centred, so a column's points say how far a value stands from the average person's.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from evenhand_core.training import Floats
from evenhand_core.training.basis import PiecewiseLinearBasis
from evenhand_core.training.descent import LossGradient, descend
from evenhand_core.training.design import Design, Sliceable
from evenhand_core.training.encoding import Rows
from evenhand_core.training.family import Family, Graph, LocalStep

POINTS = 100
"""What people are shown for one unit of the logit."""
PRIOR = 2.0  # A squared penalty on the whole federation's summed loss.
STRIDE = 2.0
"""Training's coordinates are multiplied by this, so that the network's learning rates suit them too."""


class Scorecard(Family):
    description = "a scorecard, in which each column gives points by itself"

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"points": (self.encoding.width,), "base": (1,)}

    @cached_property
    def monotone(self) -> list[tuple[slice, int]]:
        """The knots' slots of each column that may only rise (1) or only fall (-1)."""
        encoding, job = self.encoding, self.encoding.job
        return [
            (slice(start := encoding.spans[name].start, start + len(encoding.knots_by_name[name])), sign)
            for sign, names in ((1, job.increasing), (-1, job.decreasing))
            for name in names
        ]

    def initial(self, seed: int) -> Floats:
        return np.zeros(self.size, np.float32)

    def train_locally(self, starts: Floats, step: LocalStep) -> Floats:
        basis = PiecewiseLinearBasis.centred_on(self.encoding, step.usage)
        strength = (STRIDE**2 * PRIOR / step.federation_people * step.prior_scales[:, None]).astype(
            np.float32
        )

        def backpropagate(weights: Floats, rows: Design, loss_gradient: LossGradient) -> Floats:
            points, base = self.tensors(weights)
            slopes = STRIDE * loss_gradient(STRIDE * (rows.times(basis.apply(points.T.copy())).T + base))
            for_points = basis.apply(rows.transposed_times(slopes.T), backward=True).T + strength * points
            return np.hstack([for_points, slopes.sum(1, keepdims=True)])

        return descend(starts, step, backpropagate, self._keep_direction)

    def with_offsets(self, weights: Floats, offsets: Sequence[float]) -> list[Floats]:
        moved = [weights.copy() for _ in offsets]
        for stack, offset in zip(moved, offsets, strict=True):
            self.tensors(stack)[-1][:] += offset / STRIDE
        return moved

    def finished(self, weights: Floats, usage: Floats) -> Floats:
        stack = STRIDE * weights
        self._keep_direction(stack)  # A mixture that reaches beyond its models can break it.
        points, _ = self.tensors(stack)
        points[:] = PiecewiseLinearBasis.centred_on(self.encoding, usage).apply(points.T.copy()).T
        return self.centred(stack, usage)

    def centred(self, weights: Floats, usage: Floats) -> Floats:
        """Move each column's mean points into the base. A value that nobody had then gets no points."""
        stack = weights.astype(np.float32)
        points, base = self.tensors(stack)
        is_used = (usage > 0) | self.encoding.is_knot
        for span in (*self.encoding.spans.values(), *self.encoding.value_spans.values()):
            mean = points[:, span] @ usage[span] / max(usage[span].sum(), 1e-9)
            points[:, span] = (points[:, span] - mean[:, None]) * is_used[span]
            base += mean[:, None]
        for slots, sign in self.monotone:  # So that no rounding breaks the order.
            points[:, slots] = sign * np.maximum.accumulate(sign * points[:, slots], axis=1)
        return stack

    def logits(self, weights: Floats, rows: Sliceable) -> Floats:
        points, base = self.tensors(weights)
        return np.asarray(np.ascontiguousarray(rows.times(points.T).T) + base)

    def contributions(self, weights: Floats, rows: Rows) -> Floats:
        """Return what each input adds to each row's logit under one model, in the shape (rows, inputs)."""
        points, width = self.tensors(weights)[0], self.encoding.width
        shape = (width, len(self.encoding.job.columns))
        by_input = csr_array((points, (np.arange(width), self.encoding.input_of_slot)), shape)
        return np.asarray((rows.matrix() @ by_input).toarray())

    def export_logits(self, weights: Floats, graph: Graph) -> str:
        points, base = self.tensors(weights)
        return graph.add("Add", graph.encoded_times(points[:, None]), base)

    def _keep_direction(self, weights: Floats) -> None:
        """Clip, in place, each rise of a monotone column at zero."""
        for slots, sign in self.monotone:
            weights[:, slots] = sign * np.maximum(sign * weights[:, slots], 0)
