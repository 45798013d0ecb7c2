"""Every failure that a user can act on, with its exit code.

EvenhandError          1   the job failed
├── InputError         2   a file, option or job is wrong
├── NoFairModelError   3   training ended, and no useful model meets the limit
├── TooNoisyError      3   noise would misplace too much of a budget, so no plan is issued
├── StoppedError       4   somebody is absent or declines; the job can be resumed
│   └── StorageError       a disk is full or unwritable, or a file on it is missing or damaged
├── RefusedError       5   a certificate, policy or protocol rule forbids the request
│   └── CannotResumeError  the participants no longer agree on a run's past, so it must start afresh
└── UnreachableError   6   a service does not answer
"""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class EvenhandError(Exception):
    """`str(error)` may be logged and sent to other organisations, so it never quotes data.

    Whatever comes from a data file (a cell, a header, a line number, a count) goes in `private`,
    which only commands that the file's owner runs will show.
    """

    exit_code = 1

    def __init__(self, message: str, *, private: str = "") -> None:
        super().__init__(message)
        self.private = private

    def for_owner(self) -> str:
        """The whole message, for the person who holds the data."""
        return f"{self} {self.private}".strip()


class InputError(EvenhandError):
    exit_code = 2


class NoFairModelError(EvenhandError):
    exit_code = 3


class TooNoisyError(EvenhandError):
    exit_code = 3


class StoppedError(EvenhandError):
    exit_code = 4


class StorageError(StoppedError):
    """A fault that can pass, so whoever meets it tries again. It names the folder and the cause."""


class RefusedError(EvenhandError):
    exit_code = 5


class CannotResumeError(RefusedError):
    pass


class UnreachableError(EvenhandError):
    exit_code = 6


@contextmanager
def shown_to_owner() -> Iterator[None]:
    """For the Python API, whose caller holds the data: a traceback then shows the private part too."""
    try:
        yield
    except EvenhandError as error:
        if error.private and error.private not in getattr(error, "__notes__", ()):
            error.add_note(error.private)
        raise


def error_for(exit_code: int, message: str) -> EvenhandError:
    """Rebuild an error that crossed the network. Of the two with exit code 3, only `TooNoisyError` does."""
    kinds = {kind.exit_code: kind for kind in EvenhandError.__subclasses__()}
    return kinds.get(exit_code, EvenhandError)(message)


def suggest(typed: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or else lists the first few."""
    known = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(typed.casefold(), known, n=1):
        return f"Did you mean {known[nearest[0]]!r}?"
    listed = ", ".join(repr(choice[:40]) for choice in list(known.values())[:12])
    return f"Found: {listed}{', ...' if len(known) > 12 else ''}." if known else ""
