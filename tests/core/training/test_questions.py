"""Every question survives its message, and every answer its vector."""

import numpy as np
import pytest

from evenhand.training.run import Run
from evenhand_core.errors import EvenhandError
from evenhand_core.training.questions import read_question
from evenhand_core.training.questions.base import combined
from evenhand_proto.v1.questions_pb2 import SiteQuestion
from evenhand_server.training.run import audit, train
from federated import federation_of
from lenders import applicants


@pytest.fixture(scope="module")
def asked():
    """One question of each kind, as the methods really ask them."""
    questions = {}
    scorecard = {"family": "scorecard", "selection_rate": 0.5}
    for settings in (
        {"method": "fairfed"},
        {"method": "agnostic-fair"},
        scorecard,
        scorecard | {"epsilon": 30},
    ):
        federation, job = federation_of(applicants(600), **settings)
        ask = federation.ask
        federation.ask = lambda question, ask=ask: ask(
            questions.setdefault(question.kind, question) and question
        )
        run = Run.from_files(train(federation, job))
        if not job.epsilon:
            audit(federation, run.model(run.result.models[0].id))
    return questions


def test_every_kind_of_message_has_a_class_that_reads_it_back(asked):
    assert set(asked) == {field.name for field in SiteQuestion.DESCRIPTOR.oneofs_by_name["kind"].fields}
    for question in asked.values():
        again = read_question(question.encoding, question.to_message())
        assert (type(again), again.length) == (type(question), question.length)
        assert again.to_message() == question.to_message()


def test_the_sum_of_packed_answers_unpacks_to_the_sums_of_their_parts(asked):
    random = np.random.default_rng(0)
    for question in asked.values():
        zeros = question.zeros()
        first, second = (combined(lambda it: random.integers(99, size=it.shape), zeros) for _ in range(2))
        total = question.unpack(question.pack(first) + question.pack(second))
        combined(lambda a, b, both: np.testing.assert_array_equal(a + b, both), first, second, total)


def test_an_answer_of_another_shape_is_never_sent(asked):
    zeros = asked["census"].zeros()
    with pytest.raises(EvenhandError, match="does not have its stated shape"):
        asked["census"].pack(zeros._replace(usage=zeros.usage.T))
