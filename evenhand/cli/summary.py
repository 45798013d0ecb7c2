"""A run or an audit, for the terminal."""

from evenhand.cli.output import print_json, print_table, say
from evenhand.reports import run_words, wording
from evenhand.training.jobfile import describe_left_out
from evenhand.training.run import REPORT, Run
from evenhand_core.training.limit import Interval, Limit
from evenhand_core.training.metrics import Confusion, Figures
from evenhand_core.training.result import Audit, KeptModel, RunResult


def show_run(run: Run, as_json: bool) -> None:
    """Print the front, then raise if no model was chosen."""
    result, job = run.result, run.result.job
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        say(f"{job.method} for {job.notion}: {len(job.sites)} sites, {result.rows.labelled:,} rows.")
        if job.left_out:
            say(f"Not inputs: {describe_left_out(job.left_out)}.")
        if job.stand_ins:
            say(run_words.stand_ins(job))
        say(f"\nThe Pareto front, with 95% intervals. {run_words.source_of_figures(result)}")
        headers = ["Model", "Balanced accuracy", "Gap", "Ratio", "Limit", ""]
        print_table(headers, [_line(result, it) for it in result.models])
        if chosen := result.kept(result.chosen):
            say(f"\nChosen: {chosen.id}")
            _show_figures(chosen.held, Limit.of(job))
        for note in result.notes:
            say(f"Note: {note}")
        if run.folder:
            say(f"\nSaved in {run.folder}. Open {run.folder / REPORT} for the report.")
    run.require_chosen()


def show_audit(audit: Audit, as_json: bool) -> None:
    if as_json:
        print_json(audit.model_dump(mode="json"))
        return
    say(
        f"Model {audit.model} on {audit.figures.rows:,} rows of {', '.join(audit.sites)}, for {audit.notion}:"
    )
    _show_figures(audit.figures, audit.limit)
    if audit.rows_without_label != 0:
        unlabelled = "A few" if audit.rows_without_label is None else f"{audit.rows_without_label:,}"
        say(f"{unlabelled} rows have no label and were left out.")


def _line(result: RunResult, model: KeptModel) -> list[str]:
    held = model.held
    return [
        model.id,
        _figure(held.balanced_accuracy, held.balanced_accuracy_interval),
        _figure(held.gap, held.gap_interval),
        _figure(held.ratio, held.ratio_interval, digits=2),
        held.verdict or "none",
        ", ".join(run_words.remarks(result, model)),
    ]


def _show_figures(figures: Figures, limit: Limit) -> None:
    say(f"  Balanced accuracy {_figure(figures.balanced_accuracy, figures.balanced_accuracy_interval)}")
    say(f"  Gap {_figure(figures.gap, figures.gap_interval)}")
    say(f"  Ratio {_figure(figures.ratio, figures.ratio_interval, digits=2)}")
    for sentence in filter(None, [figures.verdict_in_words(limit), run_words.widest(figures)]):
        say(f"  {sentence}")
    say()
    print_table(
        ["Group", "Rows", "Decided positive", "True-positive rate", "False-positive rate"],
        list(map(_group_line, figures.groups)),
    )
    for note in run_words.footnotes(figures):
        say(f"  {note}")


def _group_line(group: Confusion) -> list[str]:
    rates = (run_words.cell(group, rate, _figure) for rate in run_words.SHOWN_RATES)
    return [run_words.group_name(group), run_words.cell(group, "rows", wording.count), *rates]


def _figure(value: float | None, interval: Interval | None = None, digits: int = 3) -> str:
    if value is None:
        return "undefined"
    ends = f" ({interval[0]:.{digits}f} to {interval[1]:.{digits}f})" if interval else ""
    return f"{value:.{digits}f}{ends}"
