"""The noise and the accounting of private training, both from OpenDP.

A job's (ε, δ) is turned into ρ of zero-concentrated differential privacy, under which Gaussian questions
add up exactly. Each question takes a share of that ρ. One person moves its sum by a length of at most 1.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from opendp.combinators import make_zCDP_to_approxDP
from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_gaussian
from opendp.metrics import l2_distance
from opendp.mod import Measurement, enable_features

from evenhand_core.training import Floats
from evenhand_core.training.job import TrainJob
from evenhand_core.training.settings import DELTA

DRAFT_SHARE, DRAFT_DELTA = 0.1, DELTA / 10
"""What a private draft of the columns takes. That much of δ is set aside in every job."""
UNITS = 2**18
"""Sums and noise are whole multiples of one over this, which secret shares carry without rounding."""

enable_features("contrib")


def gaussian_mechanism(scale: float) -> Measurement:
    """Make OpenDP's exact discrete Gaussian mechanism. It takes its randomness from the system."""
    return make_gaussian(vector_domain(atom_domain(T="i64")), l2_distance(T="f64"), scale=scale)


def epsilon_of(rho: float) -> float:
    """Return the ε, at the jobs' δ, of questions that cost `rho` together."""
    profile = make_zCDP_to_approxDP(gaussian_mechanism(1.0)).map(math.sqrt(2 * rho))
    return float(profile.epsilon(DELTA - DRAFT_DELTA))


@cache
def rho_for(epsilon: float) -> float:
    """Return the ρ that a job may spend, to five digits and never more."""
    from scipy.optimize import brentq

    root = brentq(lambda root: epsilon_of(root**2) - epsilon, epsilon / 50, math.sqrt(epsilon), rtol=1e-8)
    return float(root**2 * (1 - 1e-5))


def sites_per_person(job: TrainJob) -> int:
    """Return how many sites one unit of privacy can be at. Each site clips its own part of a person."""
    return min(job.sites_per_person or len(job.sites), len(job.sites)) if job.person else 1


@dataclass(frozen=True)
class Noise:
    """The noise on one sum of `length` values, which takes `share` of the job's ρ.

    Any k − 1 of the k sites add enough between them, so it holds against a coordinator that is also a site.
    """

    job: TrainJob
    share: float
    length: int

    @property
    def cost(self) -> float:
        """The ρ that OpenDP gives for the noise of all sites but one."""
        return float(gaussian_mechanism(self._scale).map(self._sensitivity))

    @property
    def deviation(self) -> float:
        """The standard deviation of each value of the sum over all sites."""
        return self._site_scale * math.sqrt(len(self.job.sites)) / UNITS

    def added_to(self, own_sum: Floats) -> Floats:
        """Return one site's sum with that site's part of the noise."""
        units = np.rint(own_sum * UNITS).astype(np.int64)
        return np.asarray(np.array(gaussian_mechanism(self._site_scale)(units)) / UNITS)

    @property
    def _sensitivity(self) -> float:
        """In units. Each value may move by one more in rounding, and by one in floating-point sums."""
        return sites_per_person(self.job) * (UNITS + 2 * math.sqrt(self.length))

    @property
    def _scale(self) -> float:
        assert self.job.epsilon
        return self._sensitivity / math.sqrt(2 * self.share * rho_for(self.job.epsilon))

    @property
    def _site_scale(self) -> float:
        return self._scale / math.sqrt(len(self.job.sites) - 1)
