"""A plan's tables: allocation.csv, intervals.csv, and a workbook in which names stay text."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from evenhand.reports.plan_findings import findings
from evenhand.reports.plan_settings import settings
from evenhand.reports.plan_words import reason
from evenhand_core.tables import write_csv
from evenhand_planner.result import Plan

WORKBOOK = "allocation.xlsx"
MAX_WORKBOOK_COMMUNITIES = 10_000

_DOLLARS, _SHARE, _COUNT = "$#,##0.00;-$#,##0.00", "0.0%", "#,##0"
_Column = tuple[str, str, Sequence[str | float | None]]
"""A header, a number format, and a cell for each community."""


def write_spreadsheets(folder: Path, plan: Plan) -> None:
    rows = plan.communities
    names = {"community": [it.name for it in rows]}
    allocation: dict[str, Sequence[object]] = {
        **names,
        "population": [f"{it.population:.15g}" for it in rows],
        "need": [_cents(it.need) for it in rows],
        "disadvantaged": [None if it.disadvantaged is None else str(it.disadvantaged).lower() for it in rows],
        "grant": [_cents(it.grant) for it in rows],
    }
    for factor in plan.terms.factors:
        counts = [f"{it.counts.get(factor.name, it.population):.15g}" for it in rows]
        if not factor.is_built_in:
            allocation[factor.name] = counts
    intervals: dict[str, Sequence[object]] = {
        **names,
        "need_low": [_cents(it.need_interval and it.need_interval[0]) for it in rows],
        "need_high": [_cents(it.need_interval and it.need_interval[1]) for it in rows],
        "grant_low": [_cents(it.grant_interval[0]) for it in rows],
        "grant_high": [_cents(it.grant_interval[1]) for it in rows],
        "class_uncertain": [str(it.class_uncertain).lower() for it in rows],
    }
    write_csv(folder / "allocation.csv", [allocation])
    write_csv(folder / "intervals.csv", [intervals])
    if len(rows) <= MAX_WORKBOOK_COMMUNITIES:
        _write_workbook(folder / WORKBOOK, plan)


def _cents(amount: float | None) -> str | None:
    return None if amount is None else f"{amount:.2f}"


def _columns(plan: Plan) -> list[_Column]:
    """Give the grants, and then the steps that add up to each."""
    rows = plan.communities
    changes = [None if it.last_year is None else round(it.grant - it.last_year, 2) for it in rows]
    shares = [
        change / it.last_year if change is not None and it.last_year else None
        for it, change in zip(rows, changes, strict=True)
    ]
    columns: list[_Column] = [
        ("Last year", _DOLLARS, [it.last_year for it in rows]),
        ("This year", _DOLLARS, [it.grant for it in rows]),
        ("Change", _DOLLARS, changes),
        ("Change, %", _SHARE, shares),
    ]
    if plan.has_noise:
        columns += [
            (f"95% interval, {end}", _DOLLARS, [it.grant_interval[index] for it in rows])
            for index, end in enumerate(("low", "high"))
        ]
    columns += [
        (f"For {it.name}", _DOLLARS, [own.by_factor[it.name] for own in rows]) for it in plan.terms.factors
    ]
    return [
        *columns,
        ("By the rule alone", _DOLLARS, [it.grant_by_rule for it in rows]),
        ("Effect of caps", _DOLLARS, [round(it.grant_before_floors - it.grant_by_rule, 2) for it in rows]),
        ("Effect of floors", _DOLLARS, [round(it.grant_by_need - it.grant_before_floors, 2) for it in rows]),
        ("Effect of parity", _DOLLARS, [round(it.grant - it.grant_by_need, 2) for it in rows]),
        ("Floor", _DOLLARS, [it.floor or None for it in rows]),
        ("Cap", _DOLLARS, [it.cap for it in rows]),
        ("Residents", _COUNT, [it.population for it in rows]),
        ("Why", "", [reason(plan, it) for it in rows]),
    ]


def _write_workbook(path: Path, plan: Plan) -> None:
    from xlsxwriter import Workbook

    with Workbook(path, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # So that equal plans are equal files.
        heading = book.add_format({"bold": True, "text_wrap": True, "bottom": 1})
        sheet, total_row = book.add_worksheet("Grants"), len(plan.communities) + 1
        names: _Column = ("Community", "@", [it.name for it in plan.communities])
        for place, (header, form, cells) in enumerate([names, *_columns(plan)]):
            width = 70 if header == "Why" else 28 if header == "Community" else 16
            sheet.set_column(place, place, width, book.add_format({"num_format": form}))
            sheet.write_string(0, place, header, heading)
            for row, cell in enumerate(cells, 1):
                if cell is not None:
                    (sheet.write_string if isinstance(cell, str) else sheet.write_number)(row, place, cell)
            numbers = [cell for cell in cells if isinstance(cell, float | int)]
            total = book.add_format({"num_format": form, "bold": True, "top": 1})
            if place == 0:
                sheet.write_string(total_row, place, "Total", total)
            elif numbers and form != _SHARE and not header.startswith("95%"):
                sheet.write_number(total_row, place, round(sum(numbers), 2), total)
        sheet.freeze_panes(1, 1)

        about, wrapped = book.add_worksheet("About"), book.add_format({"text_wrap": True, "valign": "top"})
        about.set_column(0, 0, 22, wrapped)
        about.set_column(1, 1, 110, wrapped)
        for row, (name, text) in enumerate([*(("Finding", it) for it in findings(plan)), *settings(plan)]):
            about.write_string(row, 0, name)
            about.write_string(row, 1, text)
