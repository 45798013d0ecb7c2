"""A run or an audit, for the terminal."""

from evenhand.cli.output import print_json, print_table, say
from evenhand.reports import group_words, run_words, wording
from evenhand.training.jobfile import describe_left_out
from evenhand.training.run import REPORT, Run
from evenhand_core.training import drift
from evenhand_core.training.audit import Audit, Selection
from evenhand_core.training.calibration import ScoreFigures
from evenhand_core.training.job import TrainJob
from evenhand_core.training.limit import Interval, Limit
from evenhand_core.training.metrics import Figures
from evenhand_core.training.result import KeptModel, RunResult


def show_run(run: Run, as_json: bool) -> None:
    """Print the front, then raise if no model was chosen."""
    result, job = run.result, run.result.job
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        say(f"{job.method} for {job.notion}: {len(job.sites)} sites, {result.rows.labelled:,} rows.")
        if job.epsilon:
            say(run_words.privacy(job))
        if job.left_out:
            say(f"Not inputs: {describe_left_out(job.left_out)}.")
        if job.stand_ins:
            say(run_words.stand_ins(job))
        say(f"\nThe Pareto front, with 95% intervals. {run_words.source_of_figures(result)}")
        headers = ["Model", "Balanced accuracy", "Gap", "Ratio", "Limit", ""]
        print_table(headers, [_line(result, it) for it in result.models])
        if chosen := result.kept(result.chosen):
            say(f"\nChosen: {chosen.id}")
            _show_figures(chosen.held, chosen.scores, job, Limit.of(job))
        for note in result.notes:
            say(f"Note: {note}")
        if run.folder:
            say(f"\nSaved in {run.folder}. Open {run.folder / REPORT} for the report.")
        if run.site_pages:
            say(f"Each site's own page, which is not for sharing, is in {run.site_pages}.")
    run.require_chosen()


def show_audit(audit: Audit, as_json: bool) -> None:
    if as_json:
        print_json(audit.model_dump(mode="json"))
        return
    selection, figures, where, job = (
        audit.selection,
        audit.figures,
        ", ".join(audit.sites),
        audit.job_to_describe,
    )
    has_more_rows = selection and (figures is None or selection.rows > figures.rows)
    if selection and has_more_rows:
        say(f"Model {audit.model} on all {selection.rows:,} rows of {where}, labelled or not:")
        _show_selection(audit, selection)
    if figures:
        rows = f"{figures.rows:,}{' labelled' if has_more_rows else ''} rows"
        say(f"Model {audit.model} on {rows} of {where}, for {audit.notion}:")
        is_judged = not (has_more_rows and audit.notion == "demographic-parity")
        _show_figures(figures, audit.scores, job, audit.limit if is_judged else None)
    if audit.rows_without_label != 0 and not has_more_rows:
        unlabelled = "A few" if audit.rows_without_label is None else f"{audit.rows_without_label:,}"
        say(f"{unlabelled} rows have no label and were left out.")
    _show_drift(audit)


def _show_selection(audit: Audit, selection: Selection) -> None:
    say(f"  Gap in selection rates {_figure(selection.gap, selection.gap_interval)}")
    say(f"  Ratio {_figure(selection.ratio, selection.ratio_interval, digits=2)}")
    if audit.notion == "demographic-parity":
        say(
            f"  {audit.limit.in_words(audit.verdict, selection.gap_interval, selection.ratio_interval, None)}"
        )
    elif audit.figures is None:
        say(f"  The limit is on {audit.notion}, which cannot be judged until there are labels.")
    say()
    lines = [
        [
            it.name,
            *(
                "withheld" if figure is None else form(figure)
                for figure, form in ((it.rows, wording.count), (it.wanted_rate, _figure))
            ),
        ]
        for it in selection.groups
        if it.rows != 0
    ]
    print_table(["Group", "Rows", "Get the wanted outcome"], lines)
    say()


def _show_drift(audit: Audit) -> None:
    if (found := audit.drift) is None:
        say(
            f"\nDrift is not measured. It takes {drift.LEAST_ROWS} rows, "
            "and a run that recorded how its training rows were spread."
        )
        return
    say("\nDrift from the training rows, as a population stability index (PSI):")
    indices = [("(score)", found.score), *sorted(found.inputs.items(), key=lambda it: -it[1])]
    print_table(
        ["Input", "PSI", "Drift"], [[name, f"{index:.3f}", drift.in_words(index)] for name, index in indices]
    )


def _line(result: RunResult, model: KeptModel) -> list[str]:
    held = model.held
    return [
        model.id,
        _figure(held.balanced_accuracy, held.balanced_accuracy_interval),
        _figure(group_words.shown_gap(held), held.gap_interval),
        _figure(held.ratio, held.ratio_interval, digits=2),
        held.verdict or "none",
        ", ".join(run_words.remarks(result, model)),
    ]


def _show_figures(figures: Figures, scores: ScoreFigures | None, job: TrainJob, limit: Limit | None) -> None:
    """Print them, with the verdict on `limit` if it is given."""
    say(f"  Balanced accuracy {_figure(figures.balanced_accuracy, figures.balanced_accuracy_interval)}")
    if scores:
        say(f"  AUC {_figure(scores.auc, scores.auc_interval)}")
    say(f"  Gap {_figure(group_words.shown_gap(figures), figures.gap_interval)}")
    say(f"  Ratio {_figure(figures.ratio, figures.ratio_interval, digits=2)}")
    verdict = "" if limit is None else figures.verdict_in_words(limit)
    for sentence in filter(
        None, [verdict, group_words.who_is_behind(figures, job), run_words.calibration(scores)]
    ):
        say(f"  {sentence}")
    say()
    print_table(*group_words.rates_table(figures, job, _figure))
    for note in group_words.footnotes(figures):
        say(f"  {note}")


def _figure(value: float | None, interval: Interval | None = None, digits: int = 3) -> str:
    if value is None:
        return "undefined"
    ends = f" ({interval[0]:.{digits}f} to {interval[1]:.{digits}f})" if interval else ""
    return f"{value:.{digits}f}{ends}"
