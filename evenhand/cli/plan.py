"""The commands that plan grants on one computer."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evenhand.cli.options import OptionsOf, Reading
from evenhand.cli.output import Json, print_json, print_table, printable, progress, say
from evenhand_core.errors import InputError
from evenhand_core.options import amount
from evenhand_core.planning.job import PlanJob
from evenhand_core.planning.question import Question
from evenhand_core.planning.terms import Terms

if TYPE_CHECKING:
    from evenhand.planning import Forecast, GrantPlan
    from evenhand_planner.result import Plan

_SHOWN_ROWS = 40

_NEW_FOLDER = typer.Option("--out", metavar="PLAN", help="A new folder for the plan.")
Limits = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A table of community, floor, cap, last_year; or an allocation.csv."),
]
Populations = Annotated[Path | None, typer.Option(metavar="FILE", help="A table of community, population.")]
JobFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A job file. Options replace what it says.")
]
By = Annotated[str | None, typer.Option(metavar="COLUMN", help="Split one citywide file into communities.")]


def plan(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="One per community, with a row per resident."),
    ] = None,
    out: Annotated[Path | None, _NEW_FOLDER] = None,
    *,
    by: By = None,
    options: Annotated[dict[str, Any], OptionsOf((Question, Terms, PlanJob))],
    limits: Limits = None,
    populations: Populations = None,
    job: JobFile = None,
    read: Reading,
    as_json: Json = False,
) -> None:
    """Divide a budget among communities, from private generators of their residents.

    \b
    Examples:
      evenhand plan north.csv south.csv --income income --poverty-line 30000 --budget 5e6 --out plan
      evenhand plan city.csv --by ward --income income --poverty-line 30000 --budget 5e6 \\
          --sensitive race --advantaged White --max-gap-per-resident 0 --out plan
      evenhand plan city.csv --by ward --job formula.toml --forecast
    """
    from evenhand import planning
    from evenhand_core.documents import read_toml
    from evenhand_core.files import state_home

    if not (out or options.get("forecast") or (job and read_toml(job).get("forecast"))):
        raise InputError("A plan needs --out, a new folder to write it to.")
    with progress() as show:
        given = options | {"by": by, "out": out, "job": job, "limits": limits, "populations": populations}
        made: GrantPlan | Forecast = planning.plan(files or None, read=read, progress=show, **given)
    _show_notes(made.notes)
    if isinstance(made, planning.Forecast):
        show_forecast(made, as_json)
    elif out:
        show_plan(made, out, as_json)
        if not as_json:
            say(f"Each community's ledger and own report (not for sharing): {state_home() / 'communities'}")


def allocate(
    source: Annotated[
        Path, typer.Argument(metavar="PLAN|TABLE", help="A plan folder, or a table of communities.")
    ],
    out: Annotated[Path, _NEW_FOLDER],
    *,
    options: Annotated[dict[str, Any], OptionsOf((Terms,))],
    poverty_line: Annotated[
        str | None, typer.Option(metavar="DOLLARS", help="Ask the generators for need at another line.")
    ] = None,
    limits: Limits = None,
    populations: Populations = None,
    job: JobFile = None,
    read: Reading,
    as_json: Json = False,
) -> None:
    """Try another budget, rule or formula on a stored plan, spending no privacy. Its other terms stand.

    A table needs the columns community, population, and need or each factor. It may have disadvantaged
    (true or false), floor, cap and last_year.

    \b
    Examples:
      evenhand allocate plan --budget 8e6 --out larger
      evenhand allocate plan --factor-weight renters=0.4 --out reweighted
      evenhand allocate plan --limits last-year/allocation.csv --floor-share 0.9 --out protected
      evenhand allocate wards.csv --budget 5e6 --max-gap-per-resident 0 --out plan
    """
    from evenhand import planning

    line = None if poverty_line is None else amount(poverty_line)
    made = planning.allocate(
        source,
        out=out,
        job=job,
        limits=limits,
        populations=populations,
        poverty_line=line,
        read=read,
        **options,
    )
    _show_notes(made.notes)
    show_plan(made, out, as_json)


def show_plan(made: "GrantPlan", out: Path, as_json: bool) -> None:
    from evenhand.planning.spreadsheets import WORKBOOK
    from evenhand.reports.plan_findings import findings, spending

    result = made.result
    if as_json:
        print_json(result.model_dump(mode="json"))
        return
    _show_grants(result)
    say("\n" + "\n".join(filter(None, [*findings(result), spending(result)])))
    workbook = f" and {out / WORKBOOK}" if (out / WORKBOOK).exists() else ""
    say(f"Grants: {out / 'allocation.csv'}{workbook}\nReport: {out / 'report.html'}")


def show_forecast(forecast: "Forecast", as_json: bool) -> None:
    from evenhand.reports.forecast_words import forecast_lines

    if as_json:
        print_json(vars(forecast) | {"result": forecast.result and forecast.result.model_dump(mode="json")})
        return
    if forecast.result:
        _show_grants(forecast.result)
        say()
    say("\n".join(forecast_lines(forecast)))


def _show_notes(notes: Sequence[str]) -> None:
    for note in notes:
        typer.echo(printable(note), err=True)


def _show_grants(result: "Plan") -> None:
    from evenhand.reports import plan_words as words
    from evenhand.reports.wording import count

    shown, first = result.communities[:_SHOWN_ROWS], result.communities[0]
    columns = {"Community": [it.name for it in shown], "Residents": [count(it.population) for it in shown]}
    if first.need is not None and any(it.is_need for it in result.terms.formula):
        columns["Need"] = [words.need(result, it.need) for it in shown]
    for factor in (it.name for it in result.terms.factors if it.name in first.counts):
        columns[f"Count: {factor}"] = [count(it.counts[factor]) for it in shown]
    if first.disadvantaged is not None:
        columns["Class"] = list(map(words.class_of, shown))
    columns["Grant"] = [words.grant(result, it.grant) for it in shown]
    if result.has_noise:
        columns["95% interval"] = [words.between(it.grant_interval) for it in shown]
    print_table(list(columns), list(zip(*columns.values(), strict=True)))
    if len(result.communities) > len(shown):
        say(f"  and {len(result.communities) - len(shown):,} more")
