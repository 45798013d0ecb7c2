import numpy as np
import pandas as pd
import pytest

from federated import setup_of
from lenders import applicants


@pytest.fixture(scope="module")
def frame():
    random, frame = np.random.default_rng(0), applicants(6000)
    frame["year"] = random.integers(2015, 2025, 6000)
    frame["tiny"] = random.normal(0, 1e-4, 6000)
    frame["gain"] = np.where(random.random(6000) < 0.9, 0, random.lognormal(8, 1, 6000))
    frame["opened"] = pd.to_datetime(random.integers(19000, 19700, 6000), unit="D")
    frame["reading"] = random.normal(1_000_000, 1, 6000).round(3)
    frame["below"] = random.normal(-73.98, 0.004, 6000).round(6)
    frame["seen"] = pd.Timestamp("2024-03-04") + pd.to_timedelta(random.integers(0, 3 * 3600, 6000), "s")
    return frame


@pytest.fixture(scope="module")
def knots(frame):
    encoding = setup_of(frame).encoding
    return dict(zip(encoding.spans, encoding.knots, strict=False))


def test_few_values_are_all_knots_and_a_dominant_one_is_one_knot(knots):
    assert knots["year"] == tuple(range(2015, 2025))
    assert knots["gain"][0] == 0 < knots["gain"][1]


@pytest.mark.parametrize("name", ["income", "tiny", "gain", "opened", "reading", "below", "seen"])
def test_knots_follow_the_pooled_quantiles_at_any_scale_and_offset(frame, knots, name):
    values = frame[name]
    if values.dtype.kind == "M":
        values = (values - pd.Timestamp(0)) / pd.Timedelta(days=1)
    values = np.sort(values[values != 0])
    assert len(knots[name]) >= 28
    assert np.diff(np.searchsorted(values, knots[name])).max() < len(values) / 14
