"""A run folder: result.json, report.html, the models, and a scorecard's points.csv."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from evenhand.training.points import POINTS_TABLE, points_table
from evenhand_core.errors import InputError, NoFairModelError, suggest
from evenhand_core.files import write_folder
from evenhand_core.tables import ReadOptions
from evenhand_core.training.model import Model, model_file
from evenhand_core.training.result import RESULT, RunResult

if TYPE_CHECKING:
    from evenhand.training.classifier import Classifier

REPORT = "report.html"


@dataclass(frozen=True, eq=False)
class Run:
    result: RunResult
    files: Mapping[str, bytes]
    folder: Path | None = None
    site_pages: Path | None = None
    """Where the local run that has just made it left each site's own page."""

    def __repr__(self) -> str:
        result = self.result
        return f"<Run of {len(result.models)} models for {result.job.label}, chosen: {result.chosen}>"

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Run":
        return cls(_parse(files[RESULT], RESULT), files)

    @classmethod
    def load(cls, folder: Path) -> "Run":
        try:
            files = {RESULT: (folder / RESULT).read_bytes()}
            result = _parse(files[RESULT], str(folder / RESULT))
            names = [model_file(it.id) for it in result.models]  # A site's copy has only the chosen model.
            files |= {name: (folder / name).read_bytes() for name in names if (folder / name).exists()}
        except OSError as error:
            raise InputError(f"{folder} is not a run folder: cannot read {error.filename}.") from None
        return cls(result, files, folder)

    def save(self, folder: Path | str) -> "Run":
        from evenhand.reports.run import render_run

        folder = Path(folder)
        files = {**self.files, REPORT: render_run(self).encode()}
        if self.result.chosen and self.result.job.family == "scorecard":
            files[POINTS_TABLE] = points_table(self.model())
        write_folder(folder, files)
        return replace(self, folder=folder)

    def model(self, model_id: str | None = None) -> Model:
        """The model whose ID starts with `model_id`, or else the chosen one."""
        if model_id is None:
            self.require_chosen()
        ids = [it.id for it in self.result.models]
        matches = [it for it in ids if it.startswith((model_id or self.result.chosen or "").strip().lower())]
        if len(matches) != 1:
            raise InputError(
                f"No one model of this run has the ID {model_id!r}. {suggest(model_id or '', ids)}"
            )
        if model_file(matches[0]) not in self.files:
            raise InputError(f"The run's folder lacks {model_file(matches[0])}.")
        return self.result.model(matches[0], self.files[model_file(matches[0])])

    def classifier(
        self, model_id: str | None = None, *, read: ReadOptions | None = None, allow_shift: bool = False
    ) -> "Classifier":
        """Return that model as a fitted scikit-learn classifier."""
        from evenhand.training.classifier import Classifier  # The commands do without scikit-learn.

        return Classifier(self.model(model_id), read or ReadOptions(), allow_shift=allow_shift)

    def require_chosen(self) -> None:
        if self.result.chosen:
            return
        nearest, cause = self.result.nearest, self.result.why_none_is_chosen
        if nearest.useful and nearest.held.gap is not None:
            cause += f" The nearest has a gap of {nearest.held.gap:.4f};"
            cause += f" `evenhand predict --model {nearest.id}` uses it."
        raise NoFairModelError(f"{cause} The front is kept{f' in {self.folder}' if self.folder else ''}.")


def _parse(content: bytes, name: str) -> RunResult:
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError):
        raise InputError(f"{name} is damaged: it is not JSON.") from None
    if not isinstance(fields, dict) or fields.get("kind") != "run":
        raise InputError(f"{name} is not the result of a training run.")
    if fields.get("format") not in (1, 2):
        raise InputError(
            f"{name} has format {fields.get('format')}, from a later Evenhand. Upgrade to open it."
        )
    return RunResult.checked(fields, name)
