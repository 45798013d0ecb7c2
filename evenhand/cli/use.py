"""Commands that use a finished run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evenhand.cli.options import OptionsOf, Reading
from evenhand.cli.output import Json, print_json, progress, say, warn
from evenhand.cli.train import AllowTwo, Policies, policy_files
from evenhand.training.groups import OtherGroups
from evenhand_core.errors import InputError, NoFairModelError

if TYPE_CHECKING:
    from evenhand_core.training.audit import Audit
    from evenhand_core.training.model import Model

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
ModelId = Annotated[
    str | None, typer.Option(metavar="ID", help="Any model of the front. [default: the chosen one]")
]
AuditGroups = Annotated[dict[str, Any], OptionsOf((OtherGroups,))]
AllowShift = Annotated[
    bool, typer.Option("--allow-shift", help="Go on though a column is on another scale, or mostly unknown.")
]


def predict(
    run: RunFolder,
    data: Annotated[Path, typer.Argument(help="The rows to decide on. No label or group is needed.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new CSV file.")],
    *,
    model: ModelId = None,
    copy_column: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy this to the output. Repeatable.")
    ] = None,
    reasons: Annotated[
        int | None,
        typer.Option(metavar="N", help="Give a scorecard's N main reasons for each unwanted decision."),
    ] = None,
    allow_shift: AllowShift = False,
    read: Reading,
    as_json: Json = False,
) -> None:
    """Write a prediction (0 or 1), a score and the probability of the positive outcome for each row.

    \b
    Examples:
      evenhand predict run applicants.csv --copy-column id --out decisions.csv
      evenhand predict run applicants.csv --reasons 4 --out decisions.csv
    """
    from evenhand.training.predict import predict_file
    from evenhand.training.run import Run
    from evenhand_core.files import require_free

    require_free(out, is_file=True)
    chosen = Run.load(run).model(model)
    done = predict_file(chosen, data, out, read, copy_column or (), reasons=reasons, allow_shift=allow_shift)
    for warning in done.warnings:
        warn(warning)
    if as_json:
        print_json({"model": chosen.id, "rows": done.rows, "positive": done.positive, "out": str(out)})
    else:
        say(f"Model {chosen.id} decided {done.rows:,} rows, {done.positive:,} of them positive. Wrote {out}.")


def audit(
    run: RunFolder,
    data: Annotated[
        list[Path] | None,
        typer.Argument(help="A table, or one for each site to audit without pooling."),
    ] = None,
    *,
    model: ModelId = None,
    notion: Annotated[str | None, typer.Option(metavar="NAME", help="[default: the run's notion]")] = None,
    groups: AuditGroups,
    kit: Annotated[
        Path | None, typer.Option(metavar="DIR", help="An operator's kit, to audit on a running federation.")
    ] = None,
    fail_on_miss: Annotated[
        bool, typer.Option("--fail-on-miss", help="Exit with 3 if these rows show that the limit is missed.")
    ] = False,
    allow_shift: AllowShift = False,
    policy: Policies = None,
    allow_two_sites: AllowTwo = False,
    read: Reading,
    as_json: Json = False,
) -> None:
    """Measure a model's gap and drift on new rows, and its accuracy on those that have labels.

    \b
    Examples:
      evenhand audit run test.csv --fail-on-miss
      evenhand audit run applicants.csv --sensitive race
      evenhand audit run north.csv south.csv east.csv
      evenhand audit run --kit kits/operator
    """
    from evenhand.cli.summary import show_audit
    from evenhand.training.audit import audit_table, fitted_to, for_audit, shift_review
    from evenhand.training.run import Run

    if bool(data) == bool(kit):
        raise InputError("Give either the tables to audit on, or --kit.")
    chosen = for_audit(Run.load(run).model(model), notion)
    if policy and len(data or ()) < 2:
        raise InputError("--policy is for an audit on several sites' files.")
    review = shift_review(chosen, warn, allow_shift=allow_shift)
    other = OtherGroups.checked(groups, "The audit")
    if kit:
        found = _audit_remotely(fitted_to(chosen, other, []), kit, allow_shift)
    elif data and len(data) == 1:
        found = audit_table(chosen, data[0], read, other, review)
    else:
        from evenhand.local.process import training_launcher
        from evenhand.training.local import audit_locally
        from evenhand.training.sites import LocalSites

        sites = LocalSites.of(data or [], read, allow_two=allow_two_sites).with_policies(policy_files(policy))
        with training_launcher() as launcher:
            found = audit_locally(launcher, sites, chosen, other, review)
    show_audit(found, as_json)
    if fail_on_miss and found.verdict == "missed":
        raise NoFairModelError(f"Model {found.model} misses the limit, {found.limit}, on these rows.")


def _audit_remotely(model: "Model", kit: Path, allow_shift: bool) -> "Audit":
    from evenhand.cli.jobs import connect
    from evenhand.training.audit import shifts_at_sites
    from evenhand.training.local import audit_message
    from evenhand_core.training.audit import Audit
    from evenhand_core.training.result import RESULT
    from evenhand_core.training.shift import shift_error

    with connect(kit, "audit", patience=60) as remote, progress() as show:
        found = Audit.model_validate_json(remote.result(remote.submit(audit_message(model)).id, show)[RESULT])
    if (shifts := shifts_at_sites(model, found)) and not allow_shift:
        raise shift_error(*shifts)
    for shift in shifts:
        warn(shift)
    return found
