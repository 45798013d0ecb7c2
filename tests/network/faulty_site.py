"""The `evenhand` command, with a site that goes wrong as the file `fault` in its state folder says.

The file holds a kind of question, a fault and a token, such as "train nan 5f". On meeting the fault,
the site copies the token to the file `met`.
"""

import sys
import time
from contextlib import suppress
from pathlib import Path

from evenhand.cli import main
from evenhand_client.site.answers import Answers

STATE, DATA = (Path(sys.argv[sys.argv.index(option) + 1]) for option in ("--state", "--data"))
sound_answer = Answers.__call__


def fault_for(question):
    with suppress(FileNotFoundError):
        kind, fault, token = (STATE / "fault").read_text().split()
        if question.kind == kind:
            return fault, token
    return None, None


def faulty_answer(answers, question):
    answer, (fault, token) = sound_answer(answers, question), fault_for(question)
    if fault:
        (STATE / "met").write_text(token)
    if fault == "raise":
        raise ValueError(f"could not convert {DATA.read_text().splitlines()[1]}")
    if fault in ("nan", "inf"):
        answer[len(answer) // 2] = float(fault)
    if fault == "slow":
        (STATE / "fault").unlink()
        time.sleep(10)
    while fault_for(question) == ("hold", token):
        time.sleep(0.02)
    return answer


Answers.__call__ = faulty_answer
main()
