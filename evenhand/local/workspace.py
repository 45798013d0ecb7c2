"""The private folders under runs/, in which local training and audits keep their keys and sums."""

import json
import shutil
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from evenhand_core.errors import EvenhandError, InputError, StoppedError
from evenhand_core.files import state_home, write_file
from evenhand_core.locks import turn
from evenhand_core.service.state import exclusive

_SUBJECTS = "subjects.json"


@contextmanager
def workspace(kind: str, key: str, subjects: Collection[str]) -> Iterator[Path]:
    """Hold the folder of the job that `key` identifies. It stays only while the job can be resumed.

    Equal jobs can run side by side, each in a folder of its own. A job replaces every interrupted one of its
    kind that shares one of its `subjects`, such as its sites or its output, and removes their folders.
    """
    runs, subjects = state_home() / "runs", [f"{kind} {it}" for it in subjects]
    with ExitStack() as held:
        with _turn():
            for number in count():
                folder = runs / f"{kind}-{key}-{number}"
                with suppress(InputError):  # Another process holds it.
                    held.enter_context(exclusive(folder))
                    break
            write_file(folder / _SUBJECTS, json.dumps(subjects).encode())
            for other in runs.iterdir():
                if _is_replaced(other, subjects):
                    with suppress(InputError), exclusive(other):
                        shutil.rmtree(other)
        try:
            yield folder
        except EvenhandError as error:
            if not isinstance(error, StoppedError):
                _remove(folder)
            raise
        _remove(folder)


def _is_replaced(folder: Path, subjects: Collection[str]) -> bool:
    if folder.name.startswith("plan-") or not folder.is_dir():  # Plans look after their own.
        return False
    if not (folder / _SUBJECTS).exists():  # It is of the first release, whose jobs start afresh.
        return True
    return not set(subjects).isdisjoint(json.loads((folder / _SUBJECTS).read_text()))


def _remove(folder: Path) -> None:
    with _turn():
        shutil.rmtree(folder)


def _turn() -> AbstractContextManager[None]:
    """Wait until no other process is making or removing a workspace."""
    return turn(state_home() / "runs.lock")
