"""The commands that plan grants on one computer."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evenhand.cli.options import OptionsOf, Reading
from evenhand.cli.output import Json, print_json, print_table, printable, progress, say
from evenhand_core.planning.job import PlanJob, Question, Terms

if TYPE_CHECKING:
    from evenhand.planning import GrantPlan

_SHOWN_ROWS = 40

Out = Annotated[Path, typer.Option(metavar="PLAN", help="A new folder for the plan.")]
Limits = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table of community, floor, cap, last_year.")
]


def plan(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="One per community, with a row per resident.")
    ],
    out: Out,
    *,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Split one citywide file into communities.")
    ] = None,
    options: Annotated[dict[str, Any], OptionsOf((Question, Terms, PlanJob))],
    limits: Limits = None,
    job: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A job file. Options replace what it says.")
    ] = None,
    read: Reading,
    as_json: Json = False,
) -> None:
    """Divide a budget among communities, from private generators of their residents.

    \b
    Examples:
      evenhand plan north.csv south.csv --income income --poverty-line 30000 --budget 5e6 --out plan
      evenhand plan city.csv --by ward --income income --poverty-line 30000 --budget 5e6 \\
          --sensitive race --advantaged White --max-gap-per-resident 0 --out plan
    """
    from evenhand import planning
    from evenhand_core.files import state_home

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
    *,
    options: Annotated[dict[str, Any], OptionsOf((Terms,))],
    limits: Limits = None,
    read: Reading,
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
    from evenhand import planning

    show_plan(planning.allocate(source, out=out, limits=limits, read=read, **options), out, as_json)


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
