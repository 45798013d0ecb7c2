"""A finished model as a fitted scikit-learn classifier."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from evenhand.training.predict import Predicted, Scorer, predict_file, with_job_markers
from evenhand_core.errors import InputError, shown_to_owner
from evenhand_core.files import require_free
from evenhand_core.tables import ReadOptions, Source, read_table
from evenhand_core.training.cells import NO_LABEL, labels_of
from evenhand_core.training.model import Model, Outputs
from evenhand_core.training.result import Audit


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
        """Columns of 1 - score and score. Scores rank rows; they are not calibrated probabilities."""
        scores = self._outputs(X).scores
        return np.column_stack([1 - scores, scores])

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
    def predict_file(self, data: Source, out: Path | str, *, copy: tuple[str, ...] = ()) -> Predicted:
        """What `evenhand predict` does, in memory that does not grow with the rows."""
        require_free(Path(out), is_file=True)
        done = predict_file(self.model, data, Path(out), self.read, copy, allow_shift=self.allow_shift)
        _warn_of(done)
        return done

    @shown_to_owner()
    def audit(self, data: Source, *, notion: str | None = None) -> Audit:
        """What `evenhand audit` does on one labelled table."""
        from evenhand.training.audit import audit_table, for_audit, shift_review

        review = shift_review(self.model, partial(warnings.warn, stacklevel=5), allow_shift=self.allow_shift)
        return audit_table(for_audit(self.model, notion), data, self.read, review)

    def export(self, out: Path | str) -> None:
        """What `evenhand export` does."""
        from evenhand.export import export_onnx

        export_onnx(self.model, Path(out))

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

    @shown_to_owner()
    def _outputs(self, data: Source) -> Outputs:
        scorer = Scorer(self.model, allow_shift=self.allow_shift)
        logits = np.concatenate([outputs.logits for _, outputs in scorer.batches(data, self.read)])
        _warn_of(scorer.summary())
        return Outputs(logits)


def _warn_of(done: Predicted) -> None:
    for warning in done.warnings:
        warnings.warn(warning, stacklevel=5)
