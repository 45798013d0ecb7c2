"""What a community and then the planner compute, without the network and the ledger between them."""

import numpy as np
import pandas as pd

from evenhand_client.community.columns import read_columns, read_source
from evenhand_client.community.ledger import StoredRelease
from evenhand_client.community.marginals import release_marginals
from evenhand_client.community.release import train_generator
from evenhand_client.community.residents import Residents, residents_of
from evenhand_client.community.totals import release_totals
from evenhand_core.planning.generator import Generator, Network, read_generator
from evenhand_core.planning.question import Question
from evenhand_core.tables import ReadOptions


def residents_in(frame: pd.DataFrame, question: Question) -> Residents:
    table = read_source(frame, ReadOptions(), question, question.columns)
    return residents_of(read_columns(table, question), question)


def releases_of(residents: Residents, question: Question) -> tuple[list[StoredRelease], list[StoredRelease]]:
    """Release the totals, and the attributes if there are any."""
    totals = StoredRelease(question.epsilon, release_totals(residents, question))
    if not question.attributes:
        return [totals], []
    marginals = release_marginals(residents, question, [totals.measured])
    return [totals], [StoredRelease(question.attribute_epsilon or 0, marginals)]


def generator_of(residents: Residents, question: Question) -> Generator:
    return read_generator(
        train_generator(*releases_of(residents, question), question), question, residents.name
    )


def totals_only(residents: Residents, question: Question) -> Generator:
    """A generator with no network, which is all that a plan needs of the factors that were measured."""
    totals = release_totals(residents, question)
    return Generator(Network(np.zeros(0), []), totals, question.epsilon, question.epsilon, 0)
