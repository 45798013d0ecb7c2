"""A job from start to end: agree on the encoding, run the method, report on held rows, hand out the model."""

from collections.abc import Callable

from evenhand_core.training.cells import BLANK, HELD, TRAINING, UNLISTED, VALIDATION
from evenhand_core.training.job import TrainJob
from evenhand_core.training.metrics import measure
from evenhand_core.training.model import Model, model_file
from evenhand_core.training.questions.measuring import AuditModel, Deliver, Report
from evenhand_core.training.result import RESULT, Audit, KeptModel, RowCounts, RunResult, SiteMeans
from evenhand_server.training.baselines import BASELINES
from evenhand_server.training.caveats import notes, require_overlap
from evenhand_server.training.census import Setup, take_census
from evenhand_server.training.fairtrade import fairtrade
from evenhand_server.training.federation import Federation
from evenhand_server.training.front import Outcome, choose, is_useful, pareto_front
from evenhand_server.training.measuring import ask_about


def run_method(setup: Setup) -> Outcome:
    return fairtrade(setup) if setup.job.method == "fairtrade" else BASELINES[setup.job.method](setup).run()


def train(
    federation: Federation,
    job: TrainJob,
    lost: tuple[str, ...] = (),
    method: Callable[[Setup], Outcome] = run_method,
) -> dict[str, bytes]:
    """The files of a run folder."""
    federation.report("Agreeing on one encoding", 0)
    setup = take_census(federation, job)
    require_overlap(setup)
    setup.problem.check()
    outcome = method(setup)

    federation.report("Measuring on held rows", 0.97)
    front = pareto_front(outcome.models)
    kept = list(dict.fromkeys([*front, *filter(None, [outcome.unconstrained])]))
    models = {it: Model(setup.encoding, setup.finished(it.weights[None])[0]) for it in kept}
    held = ask_about(setup, Report, [it.weights for it in kept])
    chosen = choose(job, front)
    result = RunResult(
        job=job,
        lost_sites=lost,
        rows=_row_counts(setup),
        chosen=models[chosen].id if chosen else None,
        unconstrained=models[outcome.unconstrained].id if outcome.unconstrained else None,
        notes=(*([f"The run went on without {', '.join(lost)}."] if lost else []), *notes(setup)),
        models=tuple(
            KeptModel(
                id=models[it].id,
                on_front=it in front,
                useful=is_useful(job, it),
                search=it.trial,
                held=measure(job, held.tables[line], setup.problem.compared),
                site_means=SiteMeans(
                    balanced_accuracy=_mean(held.weighted_accuracy[line], held.rows_with_accuracy[line]),
                    gap=_mean(held.weighted_gap[line], held.rows_with_gap[line]),
                ),
            )
            for line, it in enumerate(kept)
        ),
        rounds=tuple(outcome.rounds),
        trials=tuple(outcome.trials),
        knots=setup.encoding.knots,
    )
    files = {model_file(model.id): model.serialised() for model in models.values()}
    files[RESULT] = result.model_dump_json(indent=1).encode()
    delivered = files[model_file(result.chosen)] if result.chosen else b""
    federation.ask(Deliver(setup.encoding, files[RESULT], delivered))
    return files


def audit(federation: Federation, model: Model) -> dict[str, bytes]:
    """One model's figures on every row of every site."""
    counts = federation.ask(AuditModel(model.encoding, model.weights[None]))
    found = Audit.of(model, model.encoding.job.sites, counts.table, int(counts.without_label))
    return {RESULT: found.model_dump_json(indent=1).encode()}


def _mean(weighted: float, rows: int) -> float | None:
    return weighted / rows if rows else None


def _row_counts(setup: Setup) -> RowCounts:
    censuses = setup.problem.censuses
    by_group = censuses.sum((0, 2, 3)).tolist()
    return RowCounts(
        training=censuses[TRAINING].sum(),
        validation=censuses[VALIDATION].sum(),
        held=censuses[HELD].sum(),
        without_label=int(setup.population.without_label),
        with_blank_group=by_group[BLANK],
        with_unlisted_group=by_group[UNLISTED],
        positive=censuses[:, :, 1].sum(),
        by_group=dict(zip(setup.job.groups, by_group, strict=False)),
    )
