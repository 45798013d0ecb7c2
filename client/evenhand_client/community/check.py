"""A dry run of a question, for a community's own staff. It sends nothing and spends nothing."""

from pathlib import Path

import numpy as np

from evenhand_client.community.columns import read_columns
from evenhand_client.community.format1 import adopt_format_1
from evenhand_client.community.keys import release_keys
from evenhand_client.community.ledger import Ledger, costs_of
from evenhand_client.community.policy import CommunityPolicy
from evenhand_client.community.residents import residents_of
from evenhand_client.community.review import absent_values, notes, require_usable
from evenhand_client.ledger import LEDGER
from evenhand_core.errors import RefusedError
from evenhand_core.planning.conditions import describe
from evenhand_core.planning.question import Question
from evenhand_core.service.kit import POLICY, Kit


def check_community(kit: Kit, data: Path, question: Question, state: Path | None = None) -> list[str]:
    """List what the owner should know, or raise what is wrong with the file or the policy."""
    policy = CommunityPolicy.read(kit.folder / POLICY)
    policy.permit(question)
    table = policy.load_for(data, question)
    columns = read_columns(table, question)
    residents, keys = residents_of(columns, question), release_keys(columns, question)
    ledger = Ledger(state) if state and (state / LEDGER).exists() else None
    if ledger:
        adopt_format_1(ledger, keys.totals, question, lambda: policy.load_as_format_1(data, question))
    if unpaid := ledger.unpaid(keys, question) if ledger else costs_of(keys, question):
        require_usable(residents, question)
    lines = [f"Columns: {', '.join(question.columns)} are read from {table.rows:,} rows."]
    lines += [f"Note: {note}" for note in notes([residents], question)]
    if question.group_rules:
        share = np.sum(residents.group == 0) / max(table.rows, 1)
        lines.append(f"Groups: {share:.1%} of rows are {question.group_names[0]}.")
    lines += [
        f"Factor: {members.sum():,} rows have {describe(where)}."
        for where, members in zip(question.counts, residents.counted, strict=True)
    ]
    lines += [
        f"Warning: no row has {column} = {value!r}. {found}"
        for (column, value), found in absent_values([table], [columns], question.conditions).items()
    ]

    if question.no_privacy:
        return [*lines, "What leaves: one generator WITHOUT privacy, which shows exact group sizes and need."]
    whole, cost = sum(costs_of(keys, question).values()), sum(unpaid.values())
    lines.append(f"What leaves: one generator, made from counts with noise at ε = {whole:g} per row.")
    if ledger:
        lines.append(f"Ledger: {ledger.spent:g} of {policy.max_epsilon:g} is spent.")
        if not unpaid:
            return [*lines, "This release is stored already, so it costs nothing more."]
        ledger.require_room_for(cost, policy.max_epsilon)
    elif cost > policy.max_epsilon:
        raise RefusedError(f"ε = {cost:g} is above max_epsilon in {kit.folder / POLICY}.")
    return lines
