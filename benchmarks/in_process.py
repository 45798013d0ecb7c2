"""A federation without processes or masks, for large grids. A test holds it to the networked result."""

import sys
from dataclasses import replace
from functools import partial

import numpy as np

from evenhand.drafting.job import job_for
from evenhand.drafting.private import private_draft
from evenhand.drafting.private_job import private_job_for
from evenhand.training.run import Run
from evenhand_client.site.answers import Answers
from evenhand_core.shares import FRACTION_BITS
from evenhand_server.training.fairtrade import fairtrade
from evenhand_server.training.run import run_method, train
from evenhand_server.training.search import CANDIDATES, Settings, settings_at


class InProcess:
    def __init__(self, tables, job):
        self.sites = [Answers(table, job) for table in tables]

    def ask(self, question):
        message, scale = question.to_message(), 2**FRACTION_BITS
        return question.unpack(
            sum(np.rint(site(site.read(message)) * scale).astype(np.int64) for site in self.sites) / scale
        )

    def report(self, progress, fraction):
        pass


def job_in_process(tables, settings, warn):
    def drafted(asked, names):
        return private_draft(
            [replace(it, columns=list(map(it.column, names))) for it in tables], asked
        ).settings()

    return (
        private_job_for(tables, settings, drafted, warn)
        if settings.get("epsilon")
        else job_for(tables, settings, warn)
    )


def train_in_process(tables, settings, method=run_method) -> Run:
    """`tables` must have distinct names, in rising order."""
    job = job_in_process(tables, settings, partial(print, file=sys.stderr))
    return Run.from_files(train(InProcess(tables, job), job, method=method))


def random_search(observations, seed):
    return settings_at(np.random.default_rng(seed).random((CANDIDATES, len(Settings._fields))))


SEARCHES = {
    "qEHVI": fairtrade,
    "random search": partial(fairtrade, search=random_search),
    "no search": partial(fairtrade, search=lambda *_: []),
}
