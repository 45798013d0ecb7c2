"""A table dealt to three sites in the test's own process, for what needs no network."""

import numpy as np

from evenhand.training.run import Run
from evenhand_core.tables import read_table
from evenhand_server.training.census import take_census
from evenhand_server.training.run import run_method, train
from in_process import InProcess, job_in_process
from lenders import SETTINGS


def federation_of(frame, owners=None, **settings):
    """The federation and its job. Rows go to the sites in turn, unless `owners` gives each row's site."""
    owners = np.arange(len(frame)) % 3 if owners is None else owners
    tables = [read_table(frame[owners == index], name=f"site-{index}") for index in range(3)]
    job = job_in_process(tables, SETTINGS | settings, print)
    return InProcess(tables, job), job


def setup_of(frame, **settings):
    return take_census(*federation_of(frame, **settings))


def run_of(frame, owners=None, using=run_method, **settings):
    return Run.from_files(train(*federation_of(frame, owners, **settings), method=using))


def first_half(setup):
    """The rows on which the first site trains its first copy."""
    return setup.federation.sites[0].encoded.halves[0]
