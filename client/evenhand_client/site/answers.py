"""A site's answer to each question of proto/v1/questions.proto. Nothing here does I/O."""

from functools import cached_property

import numpy as np

from evenhand_client.site.baselines import Kernels, SiteWeights, oversampled, reweighing
from evenhand_client.site.learning import Prior, train
from evenhand_client.site.records import Part, Records
from evenhand_core.errors import RefusedError
from evenhand_core.training import Floats, Ints
from evenhand_core.training.cells import HELD, PARTS, TRAINING, VALIDATION, census_shape
from evenhand_core.training.encoding import Encoding, knots_from
from evenhand_core.training.metrics import measure
from evenhand_core.training.model import Model, from_bytes
from evenhand_core.training.network import Network, Ramps
from evenhand_proto.v1 import questions_pb2 as pb


class Answers:
    """For one job, on one site's records."""

    def __init__(self, records: Records) -> None:
        self.records, self.job = records, records.job
        self._encoded: _Encoded | None = None

    def __call__(self, question: pb.SiteQuestion) -> Floats:
        return np.concatenate([np.ravel(piece) for piece in self._pieces(question)], dtype=np.float64)

    def _pieces(self, question: pb.SiteQuestion) -> list[Floats | Ints]:
        kind = question.WhichOneof("kind")
        if kind == "histograms":
            columns = zip(self.records.sorted_figures, knots_from(question.histograms.edges), strict=True)
            return [np.diff(np.searchsorted(values, edges), append=len(values)) for values, edges in columns]
        knots = knots_from(question.knots)
        if self._encoded is None or self._encoded.encoding.knots != knots:
            self._encoded = _Encoded(self.records, Encoding(self.job, knots))
        site, unlabelled = self._encoded, np.array(self.records.without_label)
        match kind:
            case "census":
                return [*(site.part(part).census() for part in PARTS), site.usage(), unlabelled]
            case "train":
                return [site.train(question.train, len(self.job.sites))]
            case "measure":
                weights = site.weights(question.measure.weights)
                return [np.stack([site.part(part).tables(weights) for part in (TRAINING, VALIDATION)], 1)]
            case "report":
                tables = site.part(HELD).tables(site.weights(question.report.weights))
                return [piece for table in tables for piece in (table, site.own_figures(table))]
            case "audit":
                return [
                    self.records.audit(Model(site.encoding, site.weights(question.audit.weights)[0])),
                    unlabelled,
                ]
            case "kernel_totals":
                return [
                    site.kernels.totals(site.weights(question.kernel_totals.weights), question.kernel_totals)
                ]
            case "local_deviation":
                return [
                    np.array(
                        [site.site_weights.deviation(model) for model in question.local_deviation.models]
                    )
                ]
            case "deliver":
                return [np.ones(1)]
        raise RefusedError("This site does not know that kind of question. It may need upgrading.")


class _Encoded:
    def __init__(self, records: Records, encoding: Encoding) -> None:
        self.records, self.encoding, self.job = records, encoding, encoding.job

    def part(self, part: int) -> Part:
        return self.records.part(self.encoding, part)

    def weights(self, content: bytes) -> Floats:
        return from_bytes(content, Network(self.encoding.width).size)

    @cached_property
    def kernels(self) -> Kernels:
        return Kernels(self.encoding, self.part(TRAINING))

    @cached_property
    def site_weights(self) -> SiteWeights:
        return SiteWeights(self.part(TRAINING))

    @cached_property
    def oversampled(self) -> Part:
        return oversampled(self.encoding, self.records.lessons(self.encoding))

    def usage(self) -> Floats:
        """Shape (2, slots): the first group's use of each slot where FACE needs it, and the other rows'."""
        part = self.part(TRAINING)
        first = (part.groups == 0) & (self.job.notion == "face")
        return np.asarray((part.rows.matrix().T @ np.stack([first, ~first], 1).astype(np.float32)).T)

    def own_figures(self, table: Ints) -> Floats:
        own = measure(self.job, table)
        figures = (own.balanced_accuracy, own.discrimination)
        return np.array([(0, 0) if it is None else (own.rows * it, own.rows) for it in figures], float)

    def train(self, question: pb.Train, sites: int) -> Floats:
        candidates, own = question.candidates, self.records.lessons(self.encoding)
        part = self.oversampled if question.oversample else own
        starts = self.weights(question.starts)[[candidate.start for candidate in candidates]]
        cell_gains = np.array([candidate.gains for candidate in candidates], np.float32)
        if candidates[0].HasField("fairfed"):
            cell_gains *= reweighing(own.census()).ravel()
        gains, penalty = cell_gains.reshape(-1, int(np.prod(census_shape(self.job))))[:, part.cells], None
        if candidates[0].HasField("agnostic"):
            gains, penalty = self.kernels.reweighted(gains, [candidate.agnostic for candidate in candidates])

        # Adam ignores the loss's scale, so a site's pull must come from its share of the loss's weight.
        share = np.abs(gains).mean(1, dtype=np.float64) * len(own) / question.rows
        if question.oversample:
            share[:] = len(own) / question.rows
        elif candidates[0].HasField("fairfed"):
            share[:] = [self.site_weights.weight(it.fairfed, len(own) / question.rows) for it in candidates]

        ramps = Ramps.centred_on(self.encoding, np.array(question.usage))
        rates = np.array([candidate.learning_rate for candidate in candidates])
        random = np.random.default_rng([self.job.seed, question.round])
        prior = Prior.of(ramps.network, self.job.seed, question.rows)
        ends = train(ramps, starts, rates, part.rows, gains, prior, random, penalty)
        # Scaled by the number of sites, so that fixed-point rounding does not grow with it.
        return np.asarray(np.column_stack([ends - starts, np.ones(len(starts))]) * (share * sites)[:, None])
