"""The command with which a site's owner reads a job and consents to it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.cli.output import KitFolder, say
from evenhand.cli.use import AuditGroups
from evenhand.training.groups import OtherGroups
from evenhand_core.errors import InputError

if TYPE_CHECKING:
    from evenhand_client.site.consent import Request
    from evenhand_core.service.kit import Kit


def consent(
    job: Annotated[
        Path,
        typer.Argument(
            help="A job file, a request from the site's state, or a run folder to allow its audit."
        ),
    ],
    kit: KitFolder,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The file that the site serves. Not for --withdraw.")
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Consent although this column singles people out. Repeatable."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="ID", help="Of a run folder: the model. [default: the chosen one]")
    ] = None,
    *,
    groups: AuditGroups,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take the consent back.")] = False,
) -> None:
    """As a site, see what a job asks of your rows, and consent to it. It needs no network.

    The site answers no other job. `evenhand check` shows the same without consenting.

    \b
    Examples:
      evenhand consent job.toml --kit north-kit --data patients.csv
      evenhand consent state/requests/train-5e0c1b77a2d4-90c1f3aa.json --kit north-kit --data patients.csv
      evenhand consent job.toml --kit north-kit --withdraw
    """
    from evenhand_client.site.consent import Consents
    from evenhand_client.site.review import Review, trial_warning
    from evenhand_core.service.kit import Kit

    opened, consents = Kit.open(kit, "client"), Consents(kit)
    request = _read_request(job, model, OtherGroups.checked(groups, "The audit"), opened)
    if withdraw:
        _withdraw(request, opened)
        return
    if data is None:
        raise InputError("Give the file that the site serves, with --data.")
    if trial := trial_warning(opened):
        say(trial)
    review = Review(opened, data, request)
    say("\n".join(review.lines()))
    consents.record(review.consent(allow or ()))
    for reason in review.overridden():
        say(f"Allowed by you: {reason}")
    say(
        f"Your consent is recorded in {consents.path_for(review.request)}. It holds for this file and these "
        "sites, with any limit or seed. Take it back with --withdraw."
    )


def _read_request(path: Path, model_id: str | None, groups: OtherGroups, kit: "Kit") -> "Request":
    from evenhand.cli.kinds import read_job
    from evenhand.training.audit import fitted_to, for_audit
    from evenhand.training.run import Run
    from evenhand_client.site.consent import Consent, Request
    from evenhand_core.training.job import TrainJob

    if path.is_dir():
        model = fitted_to(for_audit(Run.load(path).model(model_id)), groups, [])
        job = model.encoding.job  # An audit asks every site, whichever sites trained the model.
        return Request.of(job.model_copy(update={"sites": ()}) if kit.peers else job, model)
    if model_id or groups.columns:
        raise InputError("--model, --sensitive and --band go with a run folder.")
    if path.suffix == ".json":
        return Consent.read(path).request if path.name.startswith("consent-") else Request.read(path)
    message = read_job(path)
    if not message.HasField("train"):
        raise InputError(f"{path} is a plan, which a site takes no part in.")
    return Request.of(TrainJob.from_message(message.train))


def _withdraw(request: "Request", kit: "Kit") -> None:
    from evenhand_client.site.consent import Consents

    if not (withdrawn := Consents(kit.folder).withdraw(request)):
        raise InputError(
            f"{kit.folder} holds no consent to this job, so nothing was withdrawn. Each consent-*.json there "
            "is one consent, and can be named in place of the job."
        )
    for consent in withdrawn:
        say(f"The consent of {consent.given} for {', '.join(consent.request.job.sites)} is withdrawn.")
    say("That counts from the next step.")
