"""From residents to the generator that leaves: measure what the ledger lacks, then train on what it holds."""

import math
from collections.abc import Sequence

from evenhand_client.community.keys import ReleaseKeys
from evenhand_client.community.ledger import Ledger, StoredRelease
from evenhand_client.community.marginals import release_marginals
from evenhand_client.community.residents import Residents
from evenhand_client.community.tables import MISFIT, tables_in
from evenhand_client.community.totals import release_totals
from evenhand_client.community.wgan import RECIPE, STEPS, Wgan
from evenhand_core.planning.generator import generator_bytes
from evenhand_core.planning.noisy import merge
from evenhand_core.planning.question import Question
from evenhand_core.planning.variables import variables_of


def release(ledger: Ledger, keys: ReleaseKeys, residents: Residents, question: Question) -> bytes:
    """Give a question's generator. The caller has checked that the ledger has room for what is unpaid."""

    def stored(key: str | None) -> list[StoredRelease]:
        return ledger.series(key) if key else []

    for key, epsilon in ledger.unpaid(keys, question).items():
        if key == keys.totals:
            measured = release_totals(residents, question)
        else:
            earlier = [it.measured for it in (*stored(keys.totals), *stored(key))]
            measured = release_marginals(residents, question, earlier)
        ledger.record(key, question, epsilon, measured)
    return ledger.generator(
        keys, RECIPE, lambda: train_generator(stored(keys.totals), stored(keys.attributes), question)
    )


def train_generator(
    totals: Sequence[StoredRelease],
    marginals: Sequence[StoredRelease],
    question: Question,
    steps: int = STEPS,
) -> bytes:
    """Train on stored releases, each of which adds to those before it. This reads no resident."""
    measured = merge(it.measured for it in (*totals, *marginals))
    tables = tables_in(measured, question)
    wgan = Wgan([it.categories for it in variables_of(question)], tables)
    wgan.train(tables, steps)
    misfit = 0.0
    if marginals:  # Its own noise must not make the generator look better than it is.
        latest = marginals[-1].measured[MISFIT]
        misfit = min(max(float(latest.values), 0) + float(latest.deviation) / 2, 1)
    return generator_bytes(
        wgan.logits,
        measured,
        sum(it.epsilon for it in (*totals, *marginals)),
        math.hypot(*(it.epsilon for it in totals)),
        misfit,
    )
