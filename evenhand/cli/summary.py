"""A run or an audit, for the terminal."""

from evenhand.cli.output import print_json, print_table, say
from evenhand.training.jobfile import describe_left_out
from evenhand.training.run import REPORT, Run
from evenhand_core.training.metrics import Figures, Interval
from evenhand_core.training.result import Audit, KeptModel, RunResult

_VERDICTS = {
    "met": "meets the limit of {:g}",
    "missed": "MISSES the limit of {:g}",
    "inconclusive": "is consistent with the limit of {:g}, but these rows are too few to confirm it",
}


def show_run(run: Run, as_json: bool) -> None:
    """Print the front, then raise if no model was chosen."""
    result, job = run.result, run.result.job
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        rows = result.rows.training + result.rows.validation + result.rows.held
        say(f"{job.method} for {job.notion}: {len(job.sites)} sites, {rows:,} rows.")
        if job.left_out:
            say(f"Not inputs: {describe_left_out(job.left_out)}.")
        say("\nThe Pareto front. BA is balanced accuracy; no training or choice saw the held rows.")
        headers = ["Model", "Validation BA", "Gap", "Held BA (95%)", "Held gap (95%)", ""]
        print_table(headers, [_line(result, it) for it in result.models])
        if chosen := result.kept(result.chosen):
            say(f"\nChosen: {chosen.id}, fitted to a gap of {chosen.search.gap:.4f}. On the held rows:")
            _show_figures(chosen.held, job.max_gap)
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
    _show_figures(audit.figures, audit.max_gap)
    if audit.rows_without_label:
        say(f"{audit.rows_without_label:,} rows have no label and were left out.")


def _line(result: RunResult, model: KeptModel) -> list[str]:
    tags = {"chosen": model.id == result.chosen, "FedAvg": model.id == result.unconstrained}
    tags |= {"not on the front": not model.on_front, "no better than chance": not model.useful}
    return [
        model.id,
        _figure(model.search.balanced_accuracy),
        f"{model.search.gap:.4f}",
        _figure(model.held.balanced_accuracy, model.held.balanced_accuracy_interval),
        _figure(model.held.gap, model.held.gap_interval),
        ", ".join(tag for tag, applies in tags.items() if applies),
    ]


def _show_figures(figures: Figures, limit: float) -> None:
    say(f"  Balanced accuracy {_figure(figures.balanced_accuracy, figures.balanced_accuracy_interval)}")
    verdict = "" if figures.gap is None else f", which {_VERDICTS[figures.verdict].format(limit)}"
    say(f"  Gap {_figure(figures.gap, figures.gap_interval)}{verdict}\n")
    print_table(
        ["Group", "Rows", "Decided positive", "True-positive rate", "False-positive rate", ""],
        [
            [
                it.name,
                f"{it.rows:,}",
                *map(_figure, (it.selection_rate, it.true_positive_rate, it.false_positive_rate)),
                "" if it.compared else "too small to count in the gap",
            ]
            for it in figures.groups
        ],
    )
    if ungrouped := figures.rows_with_blank_group + figures.rows_with_unlisted_group:
        say(f"  {ungrouped:,} more rows have a blank or unlisted group.")


def _figure(value: float | None, interval: Interval | None = None) -> str:
    if value is None:
        return "undefined"
    return f"{value:.3f} ({interval[0]:.3f} to {interval[1]:.3f})" if interval else f"{value:.3f}"
