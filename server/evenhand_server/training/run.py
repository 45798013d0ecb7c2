"""A job from start to end: agree on the encoding, run the method, choose, report, and hand out the model."""

from collections.abc import Callable

from evenhand_core.errors import InputError
from evenhand_core.training.audit import Audit
from evenhand_core.training.cells import BLANK, UNLISTED
from evenhand_core.training.disclosure import large_groups, shown
from evenhand_core.training.encoding import Encoding, knots_from
from evenhand_core.training.family import family_of
from evenhand_core.training.job import TrainJob
from evenhand_core.training.model import Background, Model, model_file
from evenhand_core.training.questions.measuring import AuditModel, Deliver
from evenhand_core.training.result import RESULT, RowCounts, RunResult
from evenhand_proto.v1.training_pb2 import AuditJob
from evenhand_server.training.baselines import BASELINES
from evenhand_server.training.caveats import notes, require_later_rows, require_overlap
from evenhand_server.training.census import Setup, take_census
from evenhand_server.training.describing import Trained, described, model_of
from evenhand_server.training.fairtrade import fairtrade
from evenhand_server.training.federation import Federation
from evenhand_server.training.front import Outcome, choose, pareto_front
from evenhand_server.training.inputs import input_profiles, require_conformity, require_every_input
from evenhand_server.training.private.run import train_privately
from evenhand_server.training.selection import aimed_at_selection_rate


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
    trained = train_privately(federation, job) if job.epsilon else _train_exactly(federation, job, method)
    setup, outcome, chosen, kept = trained.setup, trained.outcome, trained.chosen, trained.kept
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
        models=tuple({kept[it].id: kept[it] for it in sorted(kept, key=lambda it: it.gap)}.values()),
        rounds=tuple(outcome.rounds),
        trials=tuple(outcome.trials),
        knots=setup.encoding.knots,
        inputs=trained.inputs,
    )
    files = {model_file(model.id): model.serialised() for model in (model_of(setup, it) for it in kept)}
    files[RESULT] = result.model_dump_json(indent=1).encode()
    federation.ask(Deliver(setup.encoding, files[RESULT], chosen.finished if chosen else None))
    return files


def _train_exactly(federation: Federation, job: TrainJob, method: Callable[[Setup], Outcome]) -> Trained:
    setup = take_census(federation, job)
    require_every_input(setup)
    require_later_rows(setup)
    require_overlap(setup)
    setup.problem.check()
    federation.report("Comparing the sites", 0.03)
    require_conformity(setup)
    outcome = method(aimed_at_selection_rate(setup))

    federation.report("Measuring the front", 0.97)
    front, chosen = pareto_front(outcome.models), choose(outcome.models)
    models = list(dict.fromkeys(filter(None, [*front, chosen, outcome.unconstrained])))
    inputs = input_profiles(setup.encoding, setup.population.usage.sum(0), setup.population.sites_lacking)
    return Trained(setup, outcome, chosen, described(setup, models, front), inputs)


def audited_model(message: AuditJob, job: TrainJob) -> Model:
    encoding = Encoding(job, knots_from(message.knots))
    background = Background.from_message(message.background) if message.background.json else Background()
    if not background.inputs.keys() <= set(job.inputs):
        raise InputError("The model to audit is described with inputs that it does not have.")
    return Model(encoding, family_of(encoding).stack_from(message.weights)[0], message.model_id, background)


def audit(federation: Federation, model: Model) -> dict[str, bytes]:
    """Return one model's figures on every row of every site, as a file."""
    counts = federation.ask(AuditModel(model.encoding, model.weights))
    found = Audit.of(model, model.encoding.job.sites, counts, shared=True)
    return {RESULT: found.model_dump_json(indent=1).encode()}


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
