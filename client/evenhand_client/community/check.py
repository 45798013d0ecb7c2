"""A dry run of a question, for a community's own staff. It sends nothing and spends nothing."""

from pathlib import Path

import numpy as np

from evenhand_client.community.columns import read_columns
from evenhand_client.community.format1 import adopt_format_1
from evenhand_client.community.keys import release_key
from evenhand_client.community.ledger import Ledger
from evenhand_client.community.policy import CommunityPolicy
from evenhand_client.community.residents import is_among, residents_of
from evenhand_client.community.review import notes, require_usable
from evenhand_client.ledger import LEDGER
from evenhand_core.errors import RefusedError, suggest
from evenhand_core.planning.job import Question
from evenhand_core.service.kit import POLICY, Kit


def check_community(kit: Kit, data: Path, question: Question, state: Path | None = None) -> list[str]:
    """List what the owner should know, or raise what is wrong with the file or the policy."""
    policy = CommunityPolicy.read(kit.folder / POLICY)
    policy.permit(question)
    table = policy.load_for(data, question)
    columns = read_columns(table, question)
    residents, key = residents_of(columns, question), release_key(columns, question)
    ledger = Ledger(state) if state and (state / LEDGER).exists() else None
    if ledger:
        adopt_format_1(ledger, key, question, lambda: policy.load_as_format_1(data, question))
    if not (stored := ledger is not None and ledger.has(key)):
        require_usable(residents, question)
    lines = [f"Columns: {', '.join(question.columns)} are read from {table.rows:,} rows."]
    lines += [f"Note: {note}" for note in notes([residents], question)]
    if question.sensitive:
        spellings = table.column(question.sensitive).spellings()
        share = np.sum(residents.group == 0) / max(table.rows, 1)
        lines.append(f"Groups: {share:.1%} of rows are {question.group_names[0]}.")
        lines += [
            f"Warning: no row has {question.sensitive} = {value!r}. {suggest(value, spellings.values())}"
            for value in (*question.advantaged, *question.groups)
            if not is_among(value, spellings)
        ]

    if question.no_privacy:
        return [*lines, "What leaves: one generator WITHOUT privacy, which shows exact group sizes and need."]
    lines.append(
        f"What leaves: one generator, trained on a table with noise at ε = {question.epsilon:g} per row."
    )
    if ledger:
        lines.append(f"Ledger: {ledger.spent:g} of {policy.max_epsilon:g} is spent.")
        if stored:
            return [*lines, "This release is stored already, so it costs nothing more."]
        ledger.require_room(question, policy.max_epsilon)
    elif question.epsilon > policy.max_epsilon:
        raise RefusedError(f"ε = {question.epsilon:g} is above max_epsilon in {kit.folder / POLICY}.")
    return lines
