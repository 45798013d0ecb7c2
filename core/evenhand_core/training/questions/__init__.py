"""All that a site can be asked. Each class owns its message and the layout of its answer."""

from typing import Any

from evenhand_core.errors import RefusedError
from evenhand_core.training.encoding import Encoding
from evenhand_core.training.questions.base import Question
from evenhand_core.training.questions.baselines import KernelTotals, LocalDeviation
from evenhand_core.training.questions.describing import Census, Conformity, Histograms
from evenhand_core.training.questions.measuring import (
    AuditModel,
    Deliver,
    Explain,
    Measure,
    Report,
    Scores,
    Steer,
)
from evenhand_core.training.questions.noisy import NOISY_KINDS
from evenhand_core.training.questions.training import Train
from evenhand_proto.v1.questions_pb2 import SiteQuestion

_KINDS: tuple[type[Question[Any]], ...] = (
    *(Histograms, Census, Conformity, Train, Measure, Steer, Report, Scores, Explain),
    *(AuditModel, Deliver, KernelTotals, LocalDeviation),
    *NOISY_KINDS,
)


def read_question(encoding: Encoding, message: SiteQuestion) -> Question[Any]:
    """Read the question in a message, given the encoding that the message's job and knots make."""
    for question in _KINDS:
        if question.kind == message.WhichOneof("kind"):
            return question.from_body(encoding, getattr(message, question.kind))
    raise RefusedError("This site does not know that kind of question. It must upgrade.")
