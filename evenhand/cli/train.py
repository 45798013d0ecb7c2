"""The command that trains on one machine."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evenhand.cli.options import OptionsOf, Reading
from evenhand.cli.output import Json, progress, warn
from evenhand.training.jobfile import JobFile, lacking_settings
from evenhand_core.errors import InputError

TrainingOptions = Annotated[dict[str, Any], OptionsOf((JobFile,))]
AllowTwo = Annotated[
    bool, typer.Option("--allow-two-sites", help="Accept that each learns the other's numbers.")
]
Policies = Annotated[
    list[str] | None,
    typer.Option(
        metavar="SITE=FILE", help="A policy.toml that maps one site's headers and values. Repeatable."
    ),
]


def policy_files(pairs: list[str] | None) -> dict[str, str]:
    files: dict[str, str] = {}
    for site, _, file in (pair.rpartition("=") for pair in pairs or ()):
        if not site or site in files:
            raise InputError("--policy takes SITE=FILE, such as north=north.toml, once for each site.")
        files[site] = file
    return files


def train(
    site_files: Annotated[
        list[Path], typer.Argument(metavar="SITE_FILE...", help="One table for each site.")
    ],
    out: Annotated[Path, typer.Option(metavar="RUN", help="A new folder for the result.")],
    *,
    options: TrainingOptions,
    job: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A job file, which these options override.")
    ] = None,
    policy: Policies = None,
    allow_two_sites: AllowTwo = False,
    read: Reading,
    as_json: Json = False,
) -> None:
    """Train a fair model across sites, each a service that reads only its own file.

    \b
    Examples:
      evenhand train a.csv b.csv c.csv --label income --positive '>50K' --sensitive sex --out run
      evenhand train sites/*.csv --job job.toml --max-gap 0.005 --out run
    """
    from evenhand.local.process import training_launcher
    from evenhand_core.files import require_free

    require_free(out)
    with training_launcher() as launcher:
        from evenhand.cli.summary import show_run
        from evenhand.training.local import prepare_job, train_locally
        from evenhand.training.sites import LocalSites
        from evenhand_core.documents import read_toml

        settings = (read_toml(job) if job else {}) | options
        if lacking := lacking_settings(settings):
            raise InputError(f"Training needs --{' and --'.join(lacking)}.")
        sites = LocalSites.of(site_files, read, allow_two=allow_two_sites).with_policies(policy_files(policy))
        prepared = prepare_job(sites, settings, warn)
        with progress() as show:
            run = train_locally(launcher, sites, prepared, out, show)
    show_run(run, as_json)
