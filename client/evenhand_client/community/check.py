"""A dry run of a question, for a community's own staff. It sends nothing and spends nothing."""

from pathlib import Path

import numpy as np

from evenhand_client.community.ledger import LEDGER, Ledger
from evenhand_client.community.policy import CommunityPolicy
from evenhand_client.community.residents import fingerprint, notes, read_residents
from evenhand_core.errors import RefusedError, suggest
from evenhand_core.planning.job import Question
from evenhand_core.service.kit import POLICY, Kit
from evenhand_core.tables import fold


def check_community(kit: Kit, data: Path, question: Question, state: Path | None = None) -> list[str]:
    """What the owner should know, or the error that the service would meet."""
    policy = CommunityPolicy.read(kit.folder / POLICY)
    policy.permit(question)
    table = policy.load(data, question.columns)
    residents = read_residents(table, question)
    lines = [f"Columns: {', '.join(question.columns)} are readable in {table.rows:,} rows."]
    lines += [f"Note: {note}" for note in notes([residents], question)]
    if question.sensitive:
        spellings = table.column(question.sensitive).spellings()
        lines.append(f"Groups: {np.mean(residents.group == 0):.1%} of rows are {question.group_names[0]}.")
        lines += [
            f"Warning: no row has {question.sensitive} = {value!r}. {suggest(value, spellings.values())}"
            for value in (*question.advantaged, *question.groups)
            if fold(value) not in spellings
        ]

    if question.no_privacy:
        return [*lines, "What leaves: one generator WITHOUT privacy, which shows exact group sizes and need."]
    lines.append(
        f"What leaves: one generator, trained on a table with noise at ε = {question.epsilon:g} per row."
    )
    if state and (state / LEDGER).exists():
        ledger = Ledger(state)
        lines.append(f"Ledger: {ledger.spent:g} of {policy.max_epsilon:g} is spent.")
        if ledger.stored(fingerprint(table, question), question):
            return [*lines, "This release is stored already, so it costs nothing more."]
        ledger.require_room(question, policy.max_epsilon)
    elif question.epsilon > policy.max_epsilon:
        raise RefusedError(f"ε = {question.epsilon:g} is above max_epsilon in {kit.folder / POLICY}.")
    return lines
