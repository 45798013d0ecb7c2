"""Both jobs on the Adult data, with nothing to prepare."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from evenhand.cli.output import progress, say
from evenhand.cli.plan import show_plan
from evenhand.cli.train import train
from evenhand.cli.use import audit


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder. [default: evenhand-demo]")
    ] = None,
    only_files: Annotated[
        bool, typer.Option("--only-files", help="Write the sites' files, and run nothing.")
    ] = False,
) -> None:
    """Train a fair model on UCI Adult across three sites, then plan grants for eight communities.

    \b
    Example:
      evenhand demo --out demo
    """
    from evenhand.adult import adult_table, load_adult
    from evenhand.training.split import TEST, deal, write_files
    from evenhand_core.files import require_free
    from evenhand_core.tables import ReadOptions, write_csv

    folders = (Path("evenhand-demo" if number == 1 else f"evenhand-demo-{number}") for number in count(1))
    out = out or next(folder for folder in folders if not folder.exists())
    require_free(out)
    table, test = adult_table(), out / f"{TEST}.csv"
    write_files(table, deal(table, sites=3), out / "sites")
    write_csv(test, [{column.name: column for column in adult_table(test=True).columns}])
    if only_files:
        say(f"Wrote UCI Adult (Becker and Kohavi) to {out}, as three sites' files and {test.name}.")
        return
    say("1. Train: predict high income in UCI Adult (Becker and Kohavi), as often for women as for men.\n")
    sites = sorted((out / "sites").iterdir())
    options = {"label": "income", "positive": ">50K", "sensitive": "sex", "max_gap": 0.02}
    train(sites, out / "run", options=options, read=ReadOptions())
    say("\nUCI's own test file, which no site holds:")
    audit(out / "run", [test], groups={}, read=ReadOptions())

    from evenhand.planning.paper import paper_plan

    say("\n2. Plan: divide grants between eight communities made from Adult, as Duan and Lemmon do.\n")
    with progress() as show:
        plan = paper_plan(load_adult(), out / "plan", show)
    show_plan(plan, out / "plan", as_json=False)
