"""Training and loading from Python, over the same code as the commands."""

import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from evenhand.keywords import given_options
from evenhand.local.process import training_launcher
from evenhand.training.jobfile import JobFile
from evenhand_core.errors import InputError, shown_to_owner
from evenhand_core.files import require_free, state_home
from evenhand_core.tables.text import ReadOptions

if TYPE_CHECKING:
    from evenhand.remote import Progress
    from evenhand.training.classifier import Classifier
    from evenhand.training.run import Run
    from evenhand.training.sites import LocalSites
    from evenhand_core.tables import Source


@shown_to_owner()
def train(
    sites: "Sequence[Source] | Mapping[str, Source]",
    *,
    out: Path | str | None = None,
    job: Path | str | None = None,
    read: ReadOptions | None = None,
    policies: Mapping[str, Path | str] | None = None,
    allow_two_sites: bool = False,
    progress: "Progress | None" = None,
    **options: object,
) -> "Run":
    """Train a fair model on one DataFrame or file for each site.

    The options are the keys of a job file (see `JobFile`), and replace what the `job` file says.
    `policies` gives sites, by name, a policy.toml that maps their headers and values.
    A run in which no useful model meets the limit is returned with a warning, so that its front is not lost.
    """
    given = given_options(options, JobFile.model_fields)
    if out is not None:
        require_free(out := Path(out))
    with training_launcher() as launcher, _as_files(sites, read or ReadOptions(), allow_two_sites) as plain:
        from evenhand.training.local import prepare_job, train_locally
        from evenhand_core.documents import read_toml

        remarks: list[str] = []
        local = plain.with_policies(policies or {})
        prepared = prepare_job(local, (read_toml(Path(job)) if job else {}) | given, remarks.append)
        run = train_locally(launcher, local, prepared, out, progress)
    if not run.result.chosen:
        remarks.append(f"{run.result.why_none_is_chosen} The front is in this run's result.models.")
    for remark in (*remarks, *run.result.notes):
        warnings.warn(remark, stacklevel=3)
    return run


def load_run(folder: Path | str) -> "Run":
    from evenhand.training.run import Run

    return Run.load(Path(folder))


def load_model(
    folder: Path | str,
    model_id: str | None = None,
    *,
    read: ReadOptions | None = None,
    allow_shift: bool = False,
) -> "Classifier":
    """A run's chosen model, or any other of its front, as a fitted scikit-learn classifier."""
    return load_run(folder).classifier(model_id, read=read, allow_shift=allow_shift)


@contextmanager
def _as_files(
    sites: "Sequence[Source] | Mapping[str, Source]", read: ReadOptions, allow_two: bool
) -> Iterator["LocalSites"]:
    """Each site is a service that reads a file, so DataFrames wait in the user's private folder."""
    from evenhand.training.sites import LocalSites
    from evenhand_core.tables.writing import write_parquet

    if isinstance(sites, str) or not isinstance(sites, Sequence | Mapping):
        raise InputError("Give a list or a dict with one DataFrame or file for each site.")
    named = dict(sites) if isinstance(sites, Mapping) else {f"site-{n}": it for n, it in enumerate(sites, 1)}
    with tempfile.TemporaryDirectory(prefix="frames-", dir=state_home()) as scratch:
        paths = {}
        for number, (name, source) in enumerate(named.items()):
            if isinstance(source, str | Path):
                paths[str(name)] = Path(source).resolve()
            else:
                stem = re.sub(r"[^\w-]+", "-", str(name))[:50]
                paths[str(name)] = Path(scratch, str(number), stem or "site")
                write_parquet(paths[str(name)], source)
        local = LocalSites.of(list(paths.values()), read, allow_two=allow_two)
        by_file = not isinstance(sites, Mapping) and all(isinstance(it, str | Path) for it in sites)
        yield local if by_file else replace(local, files=dict(sorted(paths.items())))
