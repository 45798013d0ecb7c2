"""The commands that plan grants on one computer."""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evenhand.cli import reading
from evenhand.cli.output import Json, print_json, print_table, printable, progress, say

if TYPE_CHECKING:
    from evenhand.planning import GrantPlan

_SHOWN_ROWS = 40
_GROUPED = re.compile(r"\s*\$?[0-9]{1,3}(,[0-9]{3})+(\.[0-9]*)?\s*")


class RuleName(StrEnum):
    proportional = "proportional"
    least_squares = "least-squares"


def dollars(text: str) -> float:
    """An amount as people type it: 5000000, 5e6 or $5,000,000."""
    try:
        return float((text.replace(",", "") if _GROUPED.fullmatch(text) else text).strip().removeprefix("$"))
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not an amount, such as 5000000 or 5e6.") from None


def _amounts(texts: list[str] | None) -> list[float]:
    """From an option that is repeated, or lists its amounts with commas between."""
    return [
        dollars(part)
        for text in texts or ()
        for part in ([text] if _GROUPED.fullmatch(text) else _listed(text))
    ]


def _listed(text: str) -> list[str]:
    parts = text.split(",")
    if any(len(part.strip()) <= 3 and part.strip().isdecimal() for part in parts) and len(parts) > 1:
        raise typer.BadParameter(f"{text!r} could be one amount or several. Repeat the option for each.")
    return parts


def _money(help: str) -> Any:
    return typer.Option(metavar="DOLLARS", parser=dollars, help=help)


def _column(help: str) -> Any:
    return typer.Option(metavar="COLUMN", help=help)


Out = Annotated[Path, typer.Option(metavar="PLAN", help="A new folder for the plan.")]
Budget = Annotated[float | None, _money("The money to divide.")]
Rule = Annotated[RuleName | None, typer.Option(help="least-squares is the paper's. [default: proportional]")]
MaxGap = Annotated[float | None, _money("How much more per resident advantaged communities may get.")]
Lambda = Annotated[float | None, typer.Option("--lambda", metavar="X", help="The paper's weight on the gap.")]
TwoSided = Annotated[
    bool | None,
    typer.Option("--two-sided/--one-sided", help="Let parity take from disadvantaged communities too."),
]
Disadvantaged = Annotated[
    list[str] | None,
    typer.Option(metavar="COMMUNITY", help="Your own list, in place of majorities. Repeatable."),
]
Floor = Annotated[float | None, _money("The least that each community gets.")]
Cap = Annotated[float | None, _money("The most that each community gets.")]
Limits = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table of community, floor, cap, last_year.")
]
FloorShare = Annotated[
    float | None, typer.Option(metavar="SHARE", help="A floor as a share of last_year, such as 0.9.")
]
CompareBudget = Annotated[
    list[str] | None, typer.Option(metavar="DOLLARS,...", help="Draw the front for these budgets too.")
]
MaxUnmet = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="Find the least budget that meets the gap and leaves this unmet."),
]


def plan(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="One per community, with a row per resident.")
    ],
    out: Out,
    by: Annotated[str | None, _column("Split one citywide file into communities.")] = None,
    income: Annotated[str | None, _column("Yearly income.")] = None,
    poverty_line: Annotated[
        list[str] | None,
        typer.Option(metavar="DOLLARS", help="One, or a list for households of 1,2,3... people."),
    ] = None,
    budget: Budget = None,
    sensitive: Annotated[str | None, _column("The attribute whose majority classes a community.")] = None,
    advantaged: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="Its advantaged value. Repeatable.")
    ] = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="Another value to model. Repeatable.")
    ] = None,
    household_size: Annotated[str | None, _column("With it, income is the whole household's.")] = None,
    weight: Annotated[str | None, _column("Survey weights.")] = None,
    max_weight: Annotated[float | None, typer.Option(metavar="X", help="The public cap on weights.")] = None,
    epsilon: Annotated[
        float | None, typer.Option(metavar="X", help="The privacy to spend. [default: 1]")
    ] = None,
    no_privacy: Annotated[
        bool, typer.Option("--no-privacy", help="Release generators without noise.")
    ] = False,
    rule: Rule = None,
    max_gap_per_resident: MaxGap = None,
    fairness_lambda: Lambda = None,
    two_sided: TwoSided = None,
    disadvantaged: Disadvantaged = None,
    floor: Floor = None,
    cap: Cap = None,
    limits: Limits = None,
    floor_share: FloorShare = None,
    compare_budget: CompareBudget = None,
    max_unmet: MaxUnmet = None,
    job: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A job file. Options replace what it says.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Seeds the intervals, never the noise.")
    ] = None,
    columns: reading.Columns = None,
    missing: reading.Missing = None,
    decimal: reading.DecimalMark = None,
    encoding: reading.Encoding = None,
    sheet: reading.Sheet = None,
    as_json: Json = False,
) -> None:
    """Divide a budget among communities, from private generators of their residents.

    \b
    Examples:
      evenhand plan north.csv south.csv --income income --poverty-line 30000 --budget 5e6 --out plan
      evenhand plan city.csv --by ward --income income --poverty-line 30000 --budget 5e6 \\
          --sensitive race --advantaged White --max-gap-per-resident 0 --out plan
    """
    given = locals()
    from evenhand import planning
    from evenhand.planning.options import PlanOptions
    from evenhand_core.files import state_home

    read = reading.read_options(columns, missing, decimal, None, encoding, sheet)
    options = _options(
        given | {"groups": group, "poverty_line": _amounts(poverty_line), "no_privacy": no_privacy or None},
        PlanOptions,
    )
    with progress() as show:
        made = planning.plan(
            files, by=by, out=out, job=job, limits=limits, read=read, progress=show, **options
        )
    for note in made.notes:
        typer.echo(printable(note), err=True)
    show_plan(made, out, as_json)
    if not as_json:
        say(f"Each community's ledger and own report (not for sharing): {state_home() / 'communities'}")


def allocate(
    source: Annotated[
        Path, typer.Argument(metavar="PLAN|TABLE", help="A plan folder, or a table of communities.")
    ],
    out: Out,
    budget: Budget = None,
    rule: Rule = None,
    max_gap_per_resident: MaxGap = None,
    fairness_lambda: Lambda = None,
    two_sided: TwoSided = None,
    disadvantaged: Disadvantaged = None,
    floor: Floor = None,
    cap: Cap = None,
    limits: Limits = None,
    floor_share: FloorShare = None,
    compare_budget: CompareBudget = None,
    max_unmet: MaxUnmet = None,
    columns: reading.Columns = None,
    missing: reading.Missing = None,
    decimal: reading.DecimalMark = None,
    encoding: reading.Encoding = None,
    sheet: reading.Sheet = None,
    as_json: Json = False,
) -> None:
    """Try another budget or rule on a stored plan, spending no privacy. Its other terms stand.

    A table needs the columns community, population and need, and may have disadvantaged (true or
    false), floor, cap and last_year.

    \b
    Examples:
      evenhand allocate plan --budget 8e6 --out larger
      evenhand allocate wards.csv --budget 5e6 --max-gap-per-resident 0 --out plan
    """
    given = locals()
    from evenhand import planning
    from evenhand.planning.options import TermOptions

    read = reading.read_options(columns, missing, decimal, None, encoding, sheet)
    show_plan(
        planning.allocate(source, out=out, limits=limits, read=read, **_options(given, TermOptions)),
        out,
        as_json,
    )


def show_plan(made: "GrantPlan", out: Path, as_json: bool) -> None:
    from evenhand.reports import wording
    from evenhand.reports.plan_words import class_of, findings

    result = made.result
    if as_json:
        print_json(result.model_dump(mode="json"))
        return
    rows = [
        [
            it.name,
            wording.count(it.population),
            wording.dollars(it.need),
            class_of(it),
            wording.dollars(it.grant, 2),
        ]
        for it in result.communities[:_SHOWN_ROWS]
    ]
    print_table(["Community", "Residents", "Need", "Class", "Grant"], rows)
    if len(result.communities) > _SHOWN_ROWS:
        say(f"  and {len(result.communities) - _SHOWN_ROWS:,} more")
    say("\n" + "\n".join(findings(result)))
    say(f"Grants: {out / 'allocation.csv'}\nReport: {out / 'report.html'}")


def _options(given: dict[str, Any], wanted: type) -> dict[str, Any]:
    """A command's arguments that were given, under the names of the Python API."""
    given = given | {
        "compare_budgets": _amounts(given["compare_budget"]),
        "rule": given["rule"] and given["rule"].value,
    }
    return {name: given[name] for name in wanted.__annotations__ if given.get(name) not in (None, [])}
