"""The one operation that a method needs from the outside world."""

from typing import Protocol

from evenhand_core.training import Floats
from evenhand_proto.v1.questions_pb2 import SiteQuestion


class Federation(Protocol):
    def total(self, question: SiteQuestion, length: int) -> Floats:
        """Ask every site this question, and return the sum of their answers of `length` values."""

    def report(self, progress: str, fraction: float) -> None:
        """Say how far the method has come."""
