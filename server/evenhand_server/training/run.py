"""A job from start to end: agree on the encoding, run the method, report on held rows, hand out the model."""

import math
from collections.abc import Callable

import numpy as np

from evenhand_core.training.cells import BLANK, HELD, TRAINING, UNLISTED, VALIDATION, census_shape
from evenhand_core.training.job import TrainJob
from evenhand_core.training.metrics import measure
from evenhand_core.training.model import Model, model_file, to_bytes
from evenhand_core.training.result import RESULT, Audit, KeptModel, RowCounts, RunResult, SiteMeans
from evenhand_proto.v1 import questions_pb2 as pb
from evenhand_server.training.baselines import BASELINES
from evenhand_server.training.caveats import notes, require_overlap
from evenhand_server.training.fairtrade import fairtrade
from evenhand_server.training.federation import Federation
from evenhand_server.training.front import Outcome, choose, is_useful, pareto_front
from evenhand_server.training.sites import Sites


def run_method(sites: Sites) -> Outcome:
    return fairtrade(sites) if sites.job.method == "fairtrade" else BASELINES[sites.job.method](sites).run()


def train(
    federation: Federation,
    job: TrainJob,
    lost: tuple[str, ...] = (),
    method: Callable[[Sites], Outcome] = run_method,
) -> dict[str, bytes]:
    """The files of a run folder."""
    federation.report("Agreeing on one encoding", 0)
    sites = Sites(federation, job)
    require_overlap(sites)
    sites.problem.check()
    outcome = method(sites)

    federation.report("Measuring on held rows", 0.97)
    front = pareto_front(outcome.models)
    kept = list(dict.fromkeys([*front, *filter(None, [outcome.unconstrained])]))
    models = {it: Model(sites.encoding, sites.ramps.finished(it.weights[None])[0]) for it in kept}
    length = math.prod(sites.table_shape) + 4
    totals = sites.about([it.weights for it in kept], length, lambda it: {"report": pb.Report(weights=it)})
    chosen = choose(job, front)
    result = RunResult(
        job=job,
        lost_sites=lost,
        rows=_row_counts(sites),
        chosen=models[chosen].id if chosen else None,
        unconstrained=models[outcome.unconstrained].id if outcome.unconstrained else None,
        notes=(*([f"The run went on without {', '.join(lost)}."] if lost else []), *notes(sites)),
        models=tuple(
            KeptModel(
                id=models[it].id,
                on_front=it in front,
                useful=is_useful(job, it),
                search=it.point,
                held=measure(
                    job, total[:-4].astype(np.int64).reshape(sites.table_shape), sites.problem.compared
                ),
                site_means=SiteMeans(
                    balanced_accuracy=total[-4] / total[-3] if total[-3] else None,
                    gap=total[-2] / total[-1] if total[-1] else None,
                ),
            )
            for it, total in zip(kept, totals, strict=True)
        ),
        rounds=tuple(outcome.rounds),
        trials=tuple(outcome.trials),
        knots=sites.encoding.knots,
    )
    files = {model_file(model.id): model.serialised() for model in models.values()}
    files[RESULT] = result.model_dump_json(indent=1).encode()
    delivered = files[model_file(result.chosen)] if result.chosen else b""
    sites.total(1, deliver=pb.Deliver(result=files[RESULT], model=delivered))
    return files


def audit(federation: Federation, model: Model) -> dict[str, bytes]:
    """One model's figures on every row of every site."""
    job = model.encoding.job
    shape = (*census_shape(job), 2)
    question = pb.SiteQuestion(
        job=job.to_message(),
        knots=model.encoding.knots_message(),
        audit=pb.AuditModel(weights=to_bytes(model.weights)),
    )
    total = federation.total(question, math.prod(shape) + 1).astype(np.int64)
    return {
        RESULT: Audit.of(model, job.sites, total[:-1].reshape(shape), total[-1])
        .model_dump_json(indent=1)
        .encode()
    }


def _row_counts(sites: Sites) -> RowCounts:
    censuses = sites.problem.censuses
    by_group = censuses.sum((0, 2, 3)).tolist()
    return RowCounts(
        training=censuses[TRAINING].sum(),
        validation=censuses[VALIDATION].sum(),
        held=censuses[HELD].sum(),
        without_label=sites.without_label,
        with_blank_group=by_group[BLANK],
        with_unlisted_group=by_group[UNLISTED],
        positive=censuses[:, :, 1].sum(),
        by_group=dict(zip(sites.job.groups, by_group, strict=False)),
    )
