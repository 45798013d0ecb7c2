"""The command that trains on one machine."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evenhand.cli import reading
from evenhand.cli.output import Json, progress, warn
from evenhand_core.errors import InputError

Label = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column to predict.")]
Positive = Annotated[str | None, typer.Option(metavar="VALUE", help="The label's value that counts as 1.")]
Sensitive = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN[,COLUMN]", help="What makes the groups; several intersect."),
]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN[,COLUMN]", help="Not an input. Repeatable.")
]
Notion = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="demographic-parity (the default), equal-opportunity, equalized-odds or face."
    ),
]
AllowTwo = Annotated[
    bool, typer.Option("--allow-two-sites", help="Accept that each learns the other's numbers.")
]


def given(**options: Any) -> dict[str, Any]:
    """The settings that the user typed, with lists of columns split at commas."""
    for key in ("sensitive", "ignore"):
        options[key] = [name.strip() for typed in options.get(key) or () for name in typed.split(",")]
    return {key: value for key, value in options.items() if value is not None and value != []}


def train(
    site_files: Annotated[
        list[Path], typer.Argument(metavar="SITE_FILE...", help="One table for each site.")
    ],
    out: Annotated[Path, typer.Option(metavar="RUN", help="A new folder for the result.")],
    label: Label = None,
    positive: Positive = None,
    sensitive: Sensitive = None,
    advantaged: Annotated[
        list[str] | None,
        typer.Option(metavar="VALUE", help="Compare these groups with everyone else. Repeatable."),
    ] = None,
    favorable: Annotated[
        str | None,
        typer.Option(metavar="VALUE", help="The outcome that people want, if not the positive one."),
    ] = None,
    negative: Annotated[
        list[str] | None,
        typer.Option(metavar="VALUE", help="The values that count as 0, if several. Repeatable."),
    ] = None,
    max_gap: Annotated[
        float | None, typer.Option(metavar="X", help="The largest gap you accept. [default: 0.01]")
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="fairtrade (the default), fedavg, ff-smote, agnostic-fair, fedfb or fairfed."
        ),
    ] = None,
    notion: Notion = None,
    cost_ratio: Annotated[
        float | None, typer.Option(metavar="X", help="The cost of a missed positive, in false alarms.")
    ] = None,
    ignore: Ignore = None,
    use_sensitive: Annotated[
        bool, typer.Option("--use-sensitive", help="Make the sensitive columns inputs.")
    ] = False,
    seed: Annotated[int | None, typer.Option(metavar="N", help="[default: 0]")] = None,
    job: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A job file, which these options override.")
    ] = None,
    allow_two_sites: AllowTwo = False,
    columns: reading.Columns = None,
    missing: reading.Missing = None,
    decimal: reading.DecimalMark = None,
    day_first: reading.DayFirst = None,
    encoding: reading.Encoding = None,
    sheet: reading.Sheet = None,
    as_json: Json = False,
) -> None:
    """Train a fair model across sites, each a process that reads only its own file.

    \b
    Examples:
      evenhand train a.csv b.csv c.csv --label income --positive '>50K' --sensitive sex --out run
      evenhand train sites/*.csv --job job.toml --max-gap 0.005 --out run
    """
    from evenhand.training.preload import training_launcher
    from evenhand_core.files import require_free

    require_free(out)
    with training_launcher() as launcher:
        from evenhand.cli.summary import show_run
        from evenhand.training.local import LocalSites, prepare_job, train_locally
        from evenhand_core.documents import read_toml

        settings = (read_toml(job) if job else {}) | given(
            label=label,
            positive=positive,
            sensitive=sensitive,
            advantaged=advantaged,
            favorable=favorable,
            negative=negative,
            max_gap=max_gap,
            method=method,
            notion=notion,
            cost_ratio=cost_ratio,
            ignore=ignore,
            use_sensitive=use_sensitive or None,
            seed=seed,
        )
        if lacking := [f"--{key}" for key in ("label", "positive", "sensitive") if key not in settings]:
            raise InputError(f"Training needs {' and '.join(lacking)}.")
        options = reading.read_options(columns, missing, decimal, day_first, encoding, sheet)
        sites = LocalSites.of(site_files, options, allow_two=allow_two_sites)
        prepared = prepare_job(sites, settings, warn)
        with progress() as show:
            run = train_locally(launcher, sites, prepared, out, show)
    show_run(run, as_json)
