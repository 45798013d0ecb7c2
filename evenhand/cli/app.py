"""The list of commands."""

from typing import Annotated

import typer

from evenhand.cli import (
    check,
    consent,
    demo,
    export,
    jobs,
    kits,
    plan,
    plan_folders,
    prepare,
    serve,
    train,
    use,
)
from evenhand.cli.command import Command
from evenhand.cli.options import with_declared_options

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"evenhand {version('evenhand')}")
        raise typer.Exit


@app.callback()
def evenhand(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Fair decisions between organisations that cannot pool their records.

    \b
    Examples:
      evenhand demo
      evenhand train a.csv b.csv c.csv --label repaid --positive yes --sensitive sex --out run
      evenhand plan city.csv --by ward --income income --poverty-line 30000 --budget 5e6 --out plan

    Exit codes: 0 done, 1 failed, 2 bad input, 3 no fair model or too noisy a plan, 4 stopped and
    resumable, 5 refused, 6 unreachable, 130 interrupted.
    """


for command in (
    demo.demo,
    prepare.split,
    prepare.init,
    train.train,
    use.predict,
    use.audit,
    export.export,
    plan.plan,
    plan.allocate,
    plan_folders.compare,
    plan_folders.residents,
    kits.provision,
    kits.request,
    kits.fingerprint,
    kits.trust,
    kits.approve,
    serve.coordinator,
    serve.trustee,
    serve.client,
    serve.planner,
    serve.community,
    serve.health,
    check.check,
    consent.consent,
    jobs.submit,
    jobs.status,
    jobs.cancel,
    jobs.download,
):
    app.command(cls=Command)(with_declared_options(command))
