"""A second model family, logistic regression, written against the protocol alone."""

import numpy as np

from evenhand_core.training.descent import descend
from evenhand_core.training.family import Family


class Linear(Family):
    description = "a straight line"

    @property
    def shapes(self):
        return {"points": (self.encoding.width, 1)}

    def initial(self, seed):
        return np.zeros(self.size, np.float32)

    def train_locally(self, starts, step):
        def backpropagate(weights, rows, loss_gradient):
            return rows.transposed_times(loss_gradient(self.logits(weights, rows)).T).T

        return descend(starts, step, backpropagate)

    def logits(self, weights, rows):
        return rows.times(weights.T).T

    def export_logits(self, weights, graph):
        return graph.encoded_times(*self.tensors(weights))
