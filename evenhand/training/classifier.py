"""A finished model as a fitted scikit-learn classifier."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from evenhand.training.groups import OtherGroups
from evenhand.training.points import BASE
from evenhand.training.predict import Batch, Predicted, Scorer, predict_file, with_job_markers
from evenhand.training.reasons import Reason, Reasons, points_of, require_reasons, scorecard_of
from evenhand_core.errors import InputError, shown_to_owner
from evenhand_core.files import require_free
from evenhand_core.tables import ReadOptions, Source, read_table
from evenhand_core.training.audit import Audit
from evenhand_core.training.cells import NO_LABEL, labels_of
from evenhand_core.training.model import Model, Outputs
from evenhand_core.training.scorecard import POINTS

if TYPE_CHECKING:
    from pandas import DataFrame

Found = TypeVar("Found")


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Takes a DataFrame or a file, and finds its columns by name. Class 1 is the job's positive value."""

    def __init__(self, model: Model, read: ReadOptions = ReadOptions(), *, allow_shift: bool = False) -> None:  # noqa: B008
        self.model, self.read, self.allow_shift = model, read, allow_shift

    def __repr__(self) -> str:
        job = self.model.encoding.job
        return f"<Classifier {self.id}: is {job.label} {job.positive!r}?>"

    @property
    def id(self) -> str:
        return self.model.id

    @property
    def classes_(self) -> NDArray[np.int64]:
        return np.array([0, 1])

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        return np.array(self.model.encoding.job.inputs, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    def decision_function(self, X: Source) -> NDArray[np.float64]:
        """One figure for each row, above zero where the decision is 1."""
        return np.asarray(self._outputs(X).logits, np.float64)

    def predict(self, X: Source) -> NDArray[np.int64]:
        return self._outputs(X).decisions.astype(np.int64)

    def predict_proba(self, X: Source) -> NDArray[np.float64]:
        """Return the calibrated probabilities of class 0 and class 1. The decision is not "over one half"."""
        outputs = self._outputs(X)
        if (positive := outputs.probabilities) is None:
            warnings.warn("This run has no calibration, so these are scores. Train it again.", stacklevel=2)
            positive = outputs.scores
        return np.column_stack([1 - positive, positive])

    def points(self, X: Source) -> "DataFrame":
        """Return a scorecard's points from each input, and its "(base)". They add up to 100 logits."""
        from pandas import DataFrame

        base = POINTS * float(scorecard_of(self.model, "points").tensors(self.model.weights)[1].item())
        by_input = np.concatenate(self._of_batches(X, lambda batch: points_of(self.model, batch.rows)))
        index = X.index if isinstance(X, DataFrame) else None
        return DataFrame(np.insert(by_input, 0, base, axis=1), index, [BASE, *self.feature_names_in_])

    def reasons(self, X: Source, count: int = 4) -> list[list[Reason]]:
        """Return for each row the inputs that cost it most, or none if it gets the wanted outcome."""
        require_reasons(self.model, count)

        def of_batch(batch: Batch) -> list[list[Reason]]:
            return Reasons.of(self.model, batch.table, batch.rows, batch.outputs.decisions, count).by_row()

        return [row for batch in self._of_batches(X, of_batch) for row in batch]

    def score(self, X: Source, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Plain accuracy, as for any scikit-learn classifier."""
        if not set(np.ravel(y).tolist()) <= {0, 1}:
            raise InputError("y must hold 0 and 1. `labels` makes those from a table's label column.")
        return float(super().score(X, y, sample_weight))

    @shown_to_owner()
    def labels(self, data: Source) -> NDArray[np.int64]:
        """The true class, 0 or 1, of each row of a labelled table."""
        job = self.model.encoding.job
        options = with_job_markers(self.model, self.read)
        labels = labels_of(read_table(data, options, expect=[job.label], keep_blank_rows=True), job)
        if (labels == NO_LABEL).any():
            raise InputError(f"Some rows have no {job.label!r}. Drop them first.")
        return labels.astype(np.int64)

    @shown_to_owner()
    def predict_file(
        self, data: Source, out: Path | str, *, copy: tuple[str, ...] = (), reasons: int | None = None
    ) -> Predicted:
        """What `evenhand predict` does, in memory that does not grow with the rows."""
        require_free(Path(out), is_file=True)
        done = predict_file(
            self.model, data, Path(out), self.read, copy, reasons=reasons, allow_shift=self.allow_shift
        )
        _warn_of(done)
        return done

    @shown_to_owner()
    def audit(self, data: Source, *, notion: str | None = None, **groups: object) -> Audit:
        """What `evenhand audit` does on one table. `groups` are `sensitive`, `band` and `advantaged`."""
        from evenhand.training.audit import audit_table, for_audit, shift_review

        review = shift_review(self.model, partial(warnings.warn, stacklevel=5), allow_shift=self.allow_shift)
        return audit_table(
            for_audit(self.model, notion), data, self.read, OtherGroups.checked(groups, "The audit"), review
        )

    def export(self, out: Path | str) -> None:
        """What `evenhand export` does."""
        from evenhand.export import export_model

        export_model(self.model, Path(out))

    def fit(self, X: object, y: object = None) -> NoReturn:
        raise TypeError(
            "This model was fitted across sites and cannot be refitted. Use evenhand.train, or wrap it in "
            "sklearn.frozen.FrozenEstimator for tools that call fit."
        )

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _outputs(self, data: Source) -> Outputs:
        logits = self._of_batches(data, lambda batch: batch.outputs.logits)
        return Outputs(np.concatenate(logits), self.model.calibration)

    @shown_to_owner()
    def _of_batches(self, data: Source, work: Callable[[Batch], Found]) -> list[Found]:
        scorer = Scorer(self.model, allow_shift=self.allow_shift)
        found = list(map(work, scorer.batches(data, self.read)))
        _warn_of(scorer.summary())
        return found


def _warn_of(done: Predicted) -> None:
    for warning in done.warnings:
        warnings.warn(warning, stacklevel=5)
