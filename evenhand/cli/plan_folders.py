"""The commands that read finished plans."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.cli.output import Json, print_json, print_table, say, warn

if TYPE_CHECKING:
    from evenhand.planning import Changes

_SHOWN_AT_EACH_END = 20


def compare(
    before: Annotated[Path, typer.Argument(metavar="PLAN", help="The earlier plan's folder.")],
    after: Annotated[Path, typer.Argument(metavar="PLAN", help="The later one's.")],
    *,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A new CSV file for every change.")] = None,
    as_json: Json = False,
) -> None:
    """Show who gains and who loses between two plans, and which settings differ.

    \b
    Example:
      evenhand compare last-year this-year
    """
    from evenhand import planning
    from evenhand_core.files import require_free
    from evenhand_core.tables import write_csv

    if out:
        require_free(out, is_file=True)
    changes = planning.compare(before, after)
    if out:
        rows = changes.communities
        columns = {key: [getattr(it, key) for it in rows] for key in ("before", "after", "change")}
        within_noise = [str(it.within_noise).lower() for it in rows]
        write_csv(out, [{"community": [it.name for it in rows], **columns, "within_noise": within_noise}])
    if as_json:
        print_json(changes.model_dump(mode="json"))
    else:
        _show_changes(changes)


def residents(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="A plan folder with generators.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new CSV file.")],
    *,
    rows: Annotated[
        int | None, typer.Option(metavar="N", help="For each community. [default: its population, to 50,000]")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="Seeds the draw.")] = 0,
) -> None:
    """Write synthetic residents from a plan's generators, spending no privacy.

    \b
    Example:
      evenhand residents plan --out residents.csv
    """
    from evenhand.planning import load_plan
    from evenhand.planning.synthetic import resident_batches
    from evenhand_core.files import require_free
    from evenhand_core.tables import write_csv

    require_free(out, is_file=True)
    stored = load_plan(plan)
    write_csv(out, resident_batches(stored, rows, seed))
    say(f"Wrote {out}. Its rows are no real people, and `weight` says how many residents each stands for.")
    if stored.result.question and stored.result.question.no_privacy:
        warn("The generators have no privacy protection. Share these rows only as you would the records.")


def _show_changes(changes: "Changes") -> None:
    from evenhand.reports import plan_words as words
    from evenhand.reports.wording import dollars, percent

    def grant(amount: float | None, interval: tuple[float, float] | None) -> str:
        if amount is None or interval is None:
            return "not in the plan"
        return dollars(amount) + f" ({words.between(interval)})" * (interval[0] < interval[1])

    everyone = changes.communities
    hidden = max(len(everyone) - 2 * _SHOWN_AT_EACH_END, 0)
    shown = [*everyone[:_SHOWN_AT_EACH_END], *everyone[-_SHOWN_AT_EACH_END:]] if hidden else everyone
    rows = [
        [
            it.name,
            grant(it.before, it.before_interval),
            grant(it.after, it.after_interval),
            words.signed(it.change, 2 * (abs(it.change) < 100)),
            "+" * (it.change > 0) + percent(it.change / it.before) if it.before else "",
            "within the noise" * it.within_noise,
        ]
        for it in shown
    ]
    print_table(["Community", "Before", "After", "Change", "", ""], rows)
    if hidden:
        say(f"  and {hidden:,} more with changes in between, which --out writes too")
    winners, losers = sum(it.change > 0 for it in everyone), sum(it.change < 0 for it in everyone)
    say(f"\nWinners: {words.communities(winners)}, by {dollars(changes.gained)} in all.")
    say(f"Losers: {words.communities(losers)}, by {dollars(changes.lost)} in all.")
    for name, (before, after) in changes.settings.items():
        say(f"{name}: {before} → {after}")
