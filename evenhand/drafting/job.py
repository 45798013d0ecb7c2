"""From tables and settings to a draft, and to the job that the draft stands for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from evenhand.drafting.identifiers import is_identifier, is_person, people_of
from evenhand.drafting.listing import categories_of, spelling_clash
from evenhand.drafting.pooled import Pooled
from evenhand.drafting.schema import EMPTY, NOT_EVERYWHERE, NOTHING_COMMON, Draft, described
from evenhand.drafting.screening import screen
from evenhand.training.jobfile import JobFile
from evenhand_client.site.records import check_table
from evenhand_core.errors import InputError, suggest
from evenhand_core.tables import Table
from evenhand_core.tables.text import loosely
from evenhand_core.training import Ints
from evenhand_core.training.absent import with_absent_inputs
from evenhand_core.training.holdout import is_later
from evenhand_core.training.job import MAX_COLUMNS, InputColumn, TrainJob


def job_for(tables: Sequence[Table], settings: Mapping[str, Any], warn: Callable[[str], None]) -> TrainJob:
    """Make the job for these sites, finding every fault that can be found before training."""
    settings = {**settings, "sites": [table.name for table in tables]}
    draft = draft_for(tables, JobFile.checked(settings, "The job"))
    for warning in draft.warnings:
        warn(warning)
    job = JobFile.checked({**settings, "stand_ins": {}} | draft.settings(), "The job").resolve()
    for table in tables:
        check_table(with_absent_inputs(table, job), job)
    return job


def draft_for(tables: Sequence[Table], asked: JobFile) -> Draft:
    """Decide what each column is, beyond what `asked` lists already. Later rows have no say in it."""
    if asked.time:
        tables = [table.take(~later) for table in tables if not (later := is_later(table, asked)).all()]
        if not tables:
            raise InputError(f"No row has a {asked.time} up to {asked.holdout_after}. Move --holdout-after.")
    pooled = _pooled(tables, asked)
    draft = Draft(list(asked.columns), dict(asked.left_out), person=asked.person)
    # A job that lists its columns is taken at its word, but for those that an option asks to look at again.
    listed = {loosely(it.name) for it in asked.columns}
    again = {*map(loosely, [*asked.category, *asked.number]), *(set(map(loosely, asked.keep)) - listed)}
    undecided = [it for key, it in pooled.items() if key in again or not listed]
    _set_identifiers_aside(
        draft, asked, pooled, [it for key, it in pooled.items() if key in listed or not listed]
    )
    people = people_of(pooled[loosely(draft.person)]) if draft.person else None
    for column in undecided:
        draft.columns = [it for it in draft.columns if loosely(it.name) != loosely(column.name)]
        _add(draft, asked, column, people)
    if not listed:
        draft.columns.sort(key=lambda it: loosely(it.name))  # So the order in a file never matters.
    screen(draft, asked, pooled, people)
    return draft


def _pooled(tables: Sequence[Table], asked: JobFile) -> dict[str, Pooled]:
    """Return every column by its loose name, spelled as in the first table that has it."""
    headers = {loosely(header): header for table in reversed(tables) for header in table.headers}
    if not asked.columns and len(headers) - len(asked.ignore) > MAX_COLUMNS + len(asked.named_columns):
        raise InputError(f"The files have {len(headers):,} columns, and a job may use {MAX_COLUMNS} at most.")
    for name in (*asked.keep, *asked.category, *asked.number):
        if loosely(name) not in headers:
            raise InputError(f"There is no column {name!r}. {suggest(name, headers.values())}")
    if both := set(map(loosely, asked.category)) & set(map(loosely, asked.number)):
        raise InputError(f"{headers[both.pop()]!r} cannot be both a category and a number.")
    return {key: Pooled(headers[key], tables) for key in sorted(headers)}


def _set_identifiers_aside(
    draft: Draft, asked: JobFile, pooled: Mapping[str, Pooled], columns: Sequence[Pooled]
) -> None:
    """Leave out the identifiers among `columns`, and make one that repeats the job's person."""
    groups = [pooled[loosely(name)] for name in asked.listed_groups]
    settled = [
        *asked.named_columns,
        *asked.ignore,
        *asked.keep,
        *asked.category,
        *asked.number,
        *asked.left_out,
    ]
    exempt = set(map(loosely, settled))
    found = [it for it in columns if loosely(it.name) not in exempt and is_identifier(it, groups)]
    draft.left_out |= dict.fromkeys((it.name for it in found), "an ID")
    draft.columns = [
        it for it in draft.columns if loosely(it.name) not in (loosely(one.name) for one in found)
    ]
    if draft.person:
        return
    ignored = [
        pooled[key] for key in map(loosely, asked.ignore) if key in pooled and "date" not in pooled[key].kinds
    ]
    persons = [it for it in (*found, *ignored) if len(it.columns) == len(it.tables) and is_person(it, groups)]
    if persons:
        draft.person = max(persons, key=lambda it: (len(it.values), "number" in it.kinds)).name
        draft.warnings.append(
            f"Rows with the same {draft.person!r} are taken to be about one person, and are kept together. "
            "If another column says who is who, pass that to --person."
        )


def _add(draft: Draft, asked: JobFile, column: Pooled, people: Ints | None) -> None:
    """Add one column to the draft, or else the reason for leaving it out."""
    name, key = column.name, loosely(column.name)
    if key in map(loosely, [asked.label, *asked.listed_groups]):
        is_label = key == loosely(asked.label)
        if not is_label and (clash := spelling_clash(column)):
            raise InputError(f"{clash} Respell them alike, or list the groups in a job file.")
        categories = categories_of(column, people, keep_rare=is_label)
        draft.columns.append(InputColumn(name=name, kind="category", categories=categories))
    elif key in map(loosely, asked.ignore):
        draft.left_out[name] = "ignored"
    elif draft.person and key == loosely(draft.person):
        draft.left_out[name] = "the person"
    elif 2 * len(column.columns) < len(column.tables):
        draft.left_out[name] = NOT_EVERYWHERE
        draft.warnings.append(
            f"Most sites lack the column {name!r} of {next(iter(column.columns))}, so it is left out."
        )
    elif name not in draft.left_out or asked.keeps(name) or asked.kind_of(name):
        draft.left_out.pop(name, None)
        is_amount = asked.is_monotone(name) and column.kinds == {"number"}  # Codes have no order.
        found = described(column, people, asked.kind_of(name) or ("number" if is_amount else None))
        if asked.keeps(name) and found.kind == "category" and not found.categories:
            found = found.model_copy(update={"categories": categories_of(column, people, keep_rare=True)})
            draft.warnings.append(f"The job lists values of {name!r} that only a few people have.")
        _add_input(draft, column, found)


def _add_input(draft: Draft, column: Pooled, found: InputColumn) -> None:
    if found.kind == "category" and not found.categories:
        draft.left_out[found.name] = NOTHING_COMMON if column.kinds else EMPTY
        return
    draft.columns.append(found)
    if found.kind == "category" and (clash := spelling_clash(column)):
        draft.warnings.append(f"{clash} If they mean the same, respell them alike.")
    if found.no_data:
        codes = " and ".join(f"{code:.15g}" for code in found.no_data)
        draft.warnings.append(
            f'In {found.name!r}, {codes} is taken to mean "no value". A job file can undo that.'
        )
