"""The sites of a local run: their files and policies, and the processes that serve them."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from evenhand.drafting.private import private_draft
from evenhand.local.federation import Participant, run_locally, state_of
from evenhand.local.process import Launcher
from evenhand.local.workspace import workspace
from evenhand.remote import Progress
from evenhand.training.jobfile import JobFile
from evenhand_client.site.consent import FREE_SETTINGS
from evenhand_client.site.policy import SitePolicy
from evenhand_client.site.service import OBJECTIONS
from evenhand_core.errors import InputError, suggest
from evenhand_core.files import state_home, write_file
from evenhand_core.tables import ReadOptions, Table
from evenhand_core.tables.text import fold, loosely, table_name
from evenhand_core.training.settings import MAX_SITES
from evenhand_proto.v1.operator_pb2 import Job

_NO_CAP = 1e6


@dataclass(frozen=True)
class LocalSites:
    files: Mapping[str, Path]
    reading: ReadOptions
    policies: Mapping[str, SitePolicy] = field(default_factory=dict)
    """Those of the sites whose headers or values need mapping."""
    keeps_pages: bool = True

    @classmethod
    def of(cls, paths: Sequence[Path], reading: ReadOptions, *, allow_two: bool = False) -> "LocalSites":
        """A site is named after its file, and after its folder too if two files share a name."""
        if len({path.resolve() for path in paths}) < len(paths):
            raise InputError("One file is given twice. Each site needs a file of its own.")
        if len(paths) < (2 if allow_two else 3):
            raise InputError(
                f"Too few sites: a secure sum needs at least 3, and you gave {len(paths)}. "
                + (
                    "With 2, each can work out the other's numbers; --allow-two-sites accepts that."
                    if len(paths) == 2
                    else "`evenhand split` deals one file into several."
                )
            )
        if len(paths) > MAX_SITES:
            raise InputError(f"There are {len(paths):,} sites, and the limit is {MAX_SITES:,}.")
        names = [table_name(path) for path in paths]
        if len(set(names)) < len(names):
            common = os.path.commonpath([path.resolve().parent for path in paths])
            names = [str(path.resolve().relative_to(common)) for path in paths]
        return cls(dict(sorted(zip(names, (path.resolve() for path in paths), strict=True))), reading)

    def tables(self, expect: Sequence[str], missing: Sequence[str]) -> list[Table]:
        """Read each site's file in the job's words."""

        def read(name: str) -> Table:
            return replace(self._policy(name).load(self.files[name], expect, missing), name=name)

        with ThreadPoolExecutor() as readers:  # Arrow parses outside Python's lock.
            tables = list(readers.map(read, self.files))
        _require_different(tables)
        return tables

    def drafted_privately(self, asked: JobFile, names: list[str]) -> dict[str, Any]:
        """Return the keys of a private draft. It is saved, so that the same draft is never paid for twice."""
        settings = asked.model_dump(mode="json", exclude=FREE_SETTINGS)
        path = state_home() / "drafts" / f"{self._digest(json.dumps(settings).encode())}.json"
        if not path.exists():
            tables = [
                self._policy(it).load_rowwise(file, names, asked.missing, it)
                for it, file in self.files.items()
            ]
            write_file(path, json.dumps(private_draft(tables, asked).settings()).encode(), 0o600)
        return dict(json.loads(path.read_bytes()))

    def with_policies(self, files: Mapping[str, Path | str]) -> "LocalSites":
        """Give some sites a policy.toml. Each is known by its name or its file."""
        names = {str(path): name for name, path in self.files.items()}
        policies = {}
        for site, file in files.items():
            name = site if site in self.files else names.get(str(Path(site).resolve()))
            if name is None:
                raise InputError(f"There is no site {site!r} to give a policy. {suggest(site, self.files)}")
            if name in policies:
                raise InputError(f"The site {name!r} is given two policies.")
            policies[name] = SitePolicy.read(Path(file))
        return replace(self, policies=policies)

    def _policy(self, name: str) -> SitePolicy:
        own = self.policies.get(name, SitePolicy())
        defaults = {
            "reading": self.reading,
            "smallest_cohort": min(3, len(self.files)),
            "max_epsilon": _NO_CAP,
            "compare_alone": self.keeps_pages,
        }
        return own.model_copy(
            update={key: it for key, it in defaults.items() if key not in own.model_fields_set}
        )

    @contextmanager
    def run(
        self,
        launcher: Launcher,
        job: Job,
        progress: Progress | None = None,
        out: Path | None = None,
        *,
        is_private: bool = False,
    ) -> Iterator[tuple[dict[str, bytes], dict[str, Path]]]:
        """Run or resume `job`, and yield its files and each site's own results, which are then removed."""
        key = self._digest(
            job.SerializeToString(deterministic=True) + os.fsencode(out.resolve() if out else "")
        )
        participants = [
            Participant(
                name, "client", path, self._policy(name), _ledger_folder(name) if is_private else None
            )
            for name, path in self.files.items()
        ]
        participants.append(Participant("trustee", "trustee"))
        subjects = [f"sites {list(self.files)}", *([f"out {out.resolve()}"] if out else [])]
        with workspace(job.WhichOneof("kind") or "train", key, subjects) as folder:
            try:
                files = run_locally(launcher, folder, "coordinator", participants, job, progress)
            except InputError as error:
                error.private += self._objections(folder)
                raise
            sites = enumerate(participants[:-1])
            results = {it.name: (it.state or state_of(folder, index)) / "results" for index, it in sites}
            yield files, results
            for received in results.values():
                shutil.rmtree(received, ignore_errors=True)

    def _digest(self, subject: bytes) -> str:
        """Hash something together with the sites' files."""
        digests = [self._policy(name).digest_of(path).encode() for name, path in self.files.items()]
        return hashlib.sha256(b"".join([subject, *digests])).hexdigest()[:32]

    def _objections(self, folder: Path) -> str:
        """Gather what the sites told their owners. Here one person owns them all."""
        return "".join(
            f"\n  {name}: {line}"
            for index, name in enumerate(self.files)
            for path in (state_of(folder, index) / OBJECTIONS).glob("*.txt")
            for line in path.read_text().splitlines()
        )


def _ledger_folder(name: str) -> Path:
    """Return a local site's state folder for private jobs. It outlives them, as it holds the ledger."""
    return state_home() / "sites" / hashlib.sha256(fold(name).encode()).hexdigest()[:12]


def _require_different(tables: Sequence[Table]) -> None:
    """Refuse two tables with the same rows in any order, which would count twice."""
    by_outline: dict[object, list[Table]] = {}
    for table in tables:
        outline = frozenset((loosely(it.name), np.sort(it.counts).tobytes()) for it in table.columns)
        by_outline.setdefault((table.rows, outline), []).append(table)
    for alike in (it for it in by_outline.values() if len(it) > 1):
        owners: dict[int, str] = {}
        for table in alike:
            rows = zip(*(table.column(name).text().tolist() for name in alike[0].headers), strict=True)
            if (first := owners.setdefault(sum(map(hash, rows)), table.name)) != table.name:
                raise InputError(f"{first} and {table.name} hold the same rows. Each site needs its own.")
