"""What the coordinator makes of inputs that sites lack."""

import pytest

from evenhand_core.errors import InputError
from federated import federation_of, run_of
from lenders import applicants


def test_an_input_that_no_site_has_stops_the_job():
    frame = applicants(900)
    columns = [
        {"name": "years", "kind": "number"},
        {"name": "income", "kind": "number"},
        {"name": "sex", "kind": "category", "categories": ["Female", "Male"]},
        {"name": "repaid", "kind": "category", "categories": ["no", "yes"]},
    ]
    assert federation_of(frame, columns=columns)[1].inputs == ["years", "income"]
    with pytest.raises(InputError, match="No site has a value of 'years'"):
        run_of(frame.assign(years=None), columns=columns)
