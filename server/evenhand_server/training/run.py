"""A job from start to end: agree on the encoding, run the method, choose, report, and hand out the model."""

from collections.abc import Callable

from evenhand_core.training.cells import BLANK, UNLISTED
from evenhand_core.training.disclosure import large_groups, shared_figures, shown
from evenhand_core.training.halves import shipped
from evenhand_core.training.job import TrainJob
from evenhand_core.training.model import Model, model_file
from evenhand_core.training.questions.measuring import AuditModel, Deliver, Report
from evenhand_core.training.result import RESULT, Audit, KeptModel, RowCounts, RunResult, SiteMeans
from evenhand_server.training.baselines import BASELINES
from evenhand_server.training.caveats import notes, require_later_rows, require_overlap
from evenhand_server.training.census import Setup, take_census
from evenhand_server.training.fairtrade import fairtrade
from evenhand_server.training.federation import Federation
from evenhand_server.training.front import Outcome, choose, pareto_front
from evenhand_server.training.inputs import input_profiles, require_conformity, require_every_input
from evenhand_server.training.measuring import Measured, ask_about


def run_method(setup: Setup) -> Outcome:
    return fairtrade(setup) if setup.job.method == "fairtrade" else BASELINES[setup.job.method](setup).run()


def train(
    federation: Federation,
    job: TrainJob,
    lost: tuple[str, ...] = (),
    method: Callable[[Setup], Outcome] = run_method,
) -> dict[str, bytes]:
    """Return the files of a run folder."""
    federation.report("Agreeing on one encoding", 0)
    setup = take_census(federation, job)
    require_every_input(setup)
    require_later_rows(setup)
    require_overlap(setup)
    setup.problem.check()
    federation.report("Comparing the sites", 0.03)
    require_conformity(setup)
    outcome = method(setup)

    federation.report("Measuring the front", 0.97)
    front, chosen = pareto_front(outcome.models), choose(outcome.models)
    candidates = sorted(
        dict.fromkeys(filter(None, [*front, chosen, outcome.unconstrained])), key=lambda it: it.gap
    )
    models = {it: Model(setup.encoding, shipped(setup.finished(it.copies))) for it in candidates}
    kept = _described(setup, models, front)
    found = [f"The run went on without {', '.join(lost)}."] * bool(lost) + notes(setup)
    if chosen and kept[chosen].held.verdict == "missed":
        # The later rows may refuse a model, but never pick another: they would then flatter it.
        found.append(
            f"Model {kept[chosen].id} would have been chosen, but misses the limit on the later rows."
        )
        chosen = None
    if chosen and (missing := kept[chosen].sites_that_miss):
        found.append(
            f"At {missing} of the {len(job.sites)} sites, the site's own gap misses the limit. "
            "Each site's own page tells its owner."
        )
    result = RunResult(
        job=job,
        lost_sites=lost,
        rows=_row_counts(setup),
        chosen=kept[chosen].id if chosen else None,
        unconstrained=kept[outcome.unconstrained].id if outcome.unconstrained else None,
        notes=tuple(found),
        models=tuple({it.id: it for it in kept.values()}.values()),
        rounds=tuple(outcome.rounds),
        trials=tuple(outcome.trials),
        knots=setup.encoding.knots,
        inputs=input_profiles(setup),
    )
    files = {model_file(model.id): model.serialised() for model in models.values()}
    files[RESULT] = result.model_dump_json(indent=1).encode()
    federation.ask(Deliver(setup.encoding, files[RESULT], setup.finished(chosen.copies) if chosen else None))
    return files


def audit(federation: Federation, model: Model) -> dict[str, bytes]:
    """Return one model's figures on every row of every site, as a file."""
    counts = federation.ask(AuditModel(model.encoding, model.weights))
    found = Audit.of(model, model.encoding.job.sites, counts, shared=True)
    return {RESULT: found.model_dump_json(indent=1).encode()}


def _described(
    setup: Setup, models: dict[Measured, Model], front: list[Measured]
) -> dict[Measured, KeptModel]:
    population, reported = setup.population, ask_about(setup, Report, [it.copies for it in models])
    recurrence = population.later_recurrence if setup.job.time else population.training_recurrence
    return {
        it: KeptModel(
            id=model.id,
            on_front=it in front,
            useful=it.is_useful,
            search=it.trial,
            held=shared_figures(setup.job, reported.tally.of_model(line), recurrence.overlap),
            site_means=SiteMeans(
                balanced_accuracy=_mean(reported.weighted_accuracy[line], reported.rows_with_accuracy[line]),
                gap=_mean(reported.weighted_gap[line], reported.rows_with_gap[line]),
            ),
            sites_that_miss=reported.sites_that_miss[line],
        )
        for line, (it, model) in enumerate(models.items())
    }


def _mean(weighted: float, rows: int) -> float | None:
    return weighted / rows if rows else None


def _row_counts(setup: Setup) -> RowCounts:
    population = setup.population
    training, later = (it * large_groups(it)[:, None, None] for it in (population.training, population.later))
    ungrouped = (population.training + population.later).sum((1, 2))
    by_group = (training + later).sum((1, 2)).tolist()
    return RowCounts(
        training=training.sum(),
        held=later.sum(),
        without_label=shown(int(population.without_label)),
        with_blank_group=shown(ungrouped[BLANK]),
        with_unlisted_group=shown(ungrouped[UNLISTED]),
        positive=(training + later)[:, 1].sum(),
        by_group={name: rows or None for name, rows in zip(setup.job.groups, by_group, strict=False)},
    )
