"""The options of every command that reads a table."""

from typing import Annotated

import typer

from evenhand_core.tables.text import ReadOptions

_PANEL = "Reading files"

Columns = Annotated[
    str | None,
    typer.Option(
        "--columns", metavar="A,B,...", help="Header for a file that has none.", rich_help_panel=_PANEL
    ),
]
Missing = Annotated[
    list[str] | None,
    typer.Option(
        "--missing", metavar="TEXT", help='A cell that means "no value". Repeatable.', rich_help_panel=_PANEL
    ),
]
DecimalMark = Annotated[
    str | None,
    typer.Option(
        "--decimal", metavar=".|,", help="Decimal mark, where 1,234 is ambiguous.", rich_help_panel=_PANEL
    ),
]
DayFirst = Annotated[
    bool | None,
    typer.Option(
        "--day-first/--month-first", help="Order, where 01/02/2024 is ambiguous.", rich_help_panel=_PANEL
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option("--encoding", metavar="NAME", help="Text encoding, if not UTF-8.", rich_help_panel=_PANEL),
]
Sheet = Annotated[
    str | None,
    typer.Option(
        "--sheet", metavar="NAME", help="Sheet of a workbook that has several.", rich_help_panel=_PANEL
    ),
]


def read_options(
    columns: str | None = None,
    missing: list[str] | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> ReadOptions:
    names = tuple(name.strip() for name in columns.split(",")) if columns else ()
    return ReadOptions(names, tuple(missing or ()), decimal, day_first, encoding, sheet)
