"""A request in plain words, with what it would mean for this site's rows. It is for the owner alone."""

import shlex
from collections.abc import Collection, Iterator
from datetime import date
from pathlib import Path

from evenhand_client.site.auditing import counted_without_label
from evenhand_client.site.consent import FREE_SETTINGS, Consent, Consents, Request
from evenhand_client.site.exposure import FEW, Exposure, Finding
from evenhand_client.site.own_file import SiteFile
from evenhand_client.site.policy import SitePolicy
from evenhand_client.site.private_records import require_readable_dates
from evenhand_core.errors import InputError, RefusedError
from evenhand_core.service.kit import PEERS, POLICY, Kit
from evenhand_core.tables import Table, fold
from evenhand_core.training.absent import absent_inputs
from evenhand_core.training.cells import NO_LABEL, labels_of
from evenhand_core.training.encoding import index_in
from evenhand_core.training.enough import rows_needed
from evenhand_core.training.job import TrainJob
from evenhand_core.training.settings import DELTA

_IN_SENTENCES = {"kind", "label", "positive", "negative", "sensitive", "columns", "sites", "person", "time"}


def trial_warning(kit: Kit) -> str | None:
    """Tell a site that it is in a trial, or that its kit is too old to say."""
    if kit.peers is None:
        return (
            f"Warning: This kit has no {PEERS}, so it cannot tell whether this is a trial, nor one hub's "
            "role from another's. Ask the operator to run `evenhand provision` again."
        )
    if kit.peers.trial:
        return (
            "Warning: This federation is a trial. Its operator may hold the trustee's key, and so could open "
            "this site's numbers. Use no data that must stay secret."
        )
    return None


def _private_job_warnings(table: Table, job: TrainJob, policy: SitePolicy) -> Iterator[str]:
    assert job.epsilon
    if job.epsilon > policy.max_epsilon:
        yield f"The site will refuse it, as its ε is over max_epsilon = {policy.max_epsilon:g} in {POLICY}."
    if job.sites and table.rows * len(job.sites) < (needed := rows_needed(job)):
        yield (
            f"At ε = {job.epsilon:g} the job needs about {needed:,} people at all sites together. If the "
            "others are no larger than this one, it stops after counting them, with a part of that ε spent."
        )
    for fault in table.faults:
        yield f"{fault.rows:,} rows have {fault.problem}. {fault.outcome} {fault.remedy}"


class Review:
    """One request on one file. Making it raises whatever the policy or the file has against the request."""

    def __init__(self, kit: Kit, data: Path, request: Request) -> None:
        if kit.peers and not request.job.sites:  # The coordinator will ask every site.
            request = request.for_sites(kit.peers.sites)
        self.request, self._kit = request, kit
        job = self._job = self.request.job
        if job.sites and kit.name not in job.sites:
            raise InputError(f"The job is for {', '.join(job.sites)}, and this kit is that of {kit.name}.")
        policy = SitePolicy.read(kit.folder / POLICY)
        policy.permit(request.kind, job)
        self.file_digest = policy.digest_of(data)
        self.needs_consent = policy.needs_consent(request.kind, job)
        table = SiteFile(data).read(
            policy, self.file_digest, lambda: policy.load_for(data, job, kind=request.kind)
        )
        self._earlier = list(Consents(kit.folder))
        labelled = labels_of(table, job) != NO_LABEL
        self._exposure = Exposure(table, job, labelled if request.audit else None)
        if job.epsilon:  # Noise hides any one person, however narrow the job is.
            require_readable_dates(table, job)
            table = policy.load_rowwise(data, job.needed, job.missing, kit.name)
            self._findings = list(map(Finding, _private_job_warnings(table, job, policy)))
            return
        earlier = [it.request.job for it in self._earlier]
        self._findings = self._exposure.findings(self.request.model, earlier) if labelled.any() else []
        if request.audit and (unlabelled := counted_without_label(self._exposure.labels)).any():
            self._findings += Exposure(table, job, unlabelled).findings(None, earlier)

    def lines(self) -> list[str]:
        """Describe what is asked, of which columns, with whom, and of how many rows."""
        warnings = [it.text for it in self._findings if not (it.names or it.heading)]
        warnings += [*self._unlisted_categories(), *([] if self._job.epsilon else self._differences())]
        lines = [*self._question(), *self._rows(), self._what_leaves()]
        for heading in dict.fromkeys(it.heading for it in self._findings if it.heading):
            lines += [heading, *(f"  {it.text}" for it in self._findings if it.heading == heading)]
        lines += [f"Warning: {it}" for it in dict.fromkeys(warnings)]
        return [" ".join(line.splitlines()) for line in lines]  # A job's own text must not forge a line.

    def require_allowed(self, allowed: Collection[str]) -> None:
        """Refuse a request that singles people out, unless the owner has named all that does so."""
        named = set(map(fold, allowed))
        if refused := [it for it in self._findings if not named.issuperset(map(fold, it.names))]:
            names = dict.fromkeys(name for it in refused for name in it.names if fold(name) not in named)
            options = " ".join(shlex.quote(f"--allow={name}") for name in names)
            reasons = "".join(f"\n  {it.text}" for it in refused)
            raise RefusedError(
                "This job could give away a few of the site's people, or the site's own counts.",
                private=f"{reasons}\nAsk for another job. To accept this one, run "
                f"`evenhand consent` with {options}",
            )

    def overridden(self) -> list[str]:
        """List the reasons for a refusal, which the owner accepts by consenting."""
        return [it.text for it in self._findings if it.names]

    def consent(self, allowed: Collection[str] = ()) -> Consent:
        """Make the consent to this request, which the caller may then record."""
        if not self._job.sites:
            raise InputError(
                f"The job names no sites, and this kit has no {PEERS} that does. "
                'Add a line such as sites = ["east", "north", "west"] to the top of the job file.'
            )
        self.require_allowed(allowed)
        return Consent(
            given=date.today(),
            file_digest=self.file_digest,
            rows=self._exposure.table.rows,
            allowed=tuple(allowed),
            request=self.request,
        )

    def _question(self) -> Iterator[str]:
        job, model = self._job, self.request.model
        negative = " or ".join(job.negative)
        task = (
            f"Audit the model with the digest {model.digest[:12]}, which" if model else "Train a model that"
        )
        yield f"Job: {task} predicts whether {job.label} is {job.positive}, and not {negative}."
        others = [site for site in job.sites if site != self._kit.name]
        yield f"With: {', '.join(others) or 'every site that the coordinator knows'}."
        yield f"Learns from: {', '.join(job.inputs)}."
        yield f"Compares groups by: {', '.join(column.name for column in job.sensitive)}."
        for column in job.sensitive:
            if column.cuts:  # The bands' names are the job's own words, and so prove nothing.
                yield f"Cuts {column.name} at: {', '.join(f'{cut:.15g}' for cut in column.cuts)}."
        if job.person:
            yield f"Tells people apart by: {job.person}."
        if job.time:
            yield f"Sums apart: the rows whose {job.time} is after {job.holdout_after}."
        # Whatever else consent covers, so that a new setting is never consented to unseen.
        rest = job.model_dump(
            exclude={*FREE_SETTINGS, *_IN_SENTENCES, "holdout_after"}, exclude_defaults=True
        )
        if rest:
            yield f"Settings: {', '.join(f'{name} = {value!r}' for name, value in rest.items())}."

    def _rows(self) -> Iterator[str]:
        job, found = self._job, self._exposure
        absent = absent_inputs(found.table, job)
        needed = len(job.needed)
        readable = f"{needed - len(absent)} of the {needed}" if absent else f"all {needed}"
        yield f"Columns: {readable} that the job reads are readable in {found.table.rows:,} rows."
        if absent:
            yield f"Absent, and missing in every row: {', '.join(absent)}. Map other headers under [columns]."
        yield (
            f"Label: {(found.labels == 1).sum():,} rows are {job.positive}, "
            f"and {(found.labels == NO_LABEL).sum():,} are blank."
        )
        yield f"Groups, with this site's {'' if self.request.audit else 'labelled '}rows in each:"
        for index, name in enumerate(found.group_names):
            rows = (found.counted | bool(self.request.audit)) & (found.groups == index)
            if rows.any() or index < len(job.groups):
                later = f", of which {(rows & found.later).sum():,} are later" if job.time else ""
                yield f"  {name}: {rows.sum():,}{later}"

    def _what_leaves(self) -> str:
        job, sums = self._job, "counts of the model's scores and decisions by group and label"
        if self.request.audit:
            sums = f"counts of each input's values and ranges, and {sums}"
        else:
            sums = f"histograms, counts of each category, weight updates, losses, and {sums}"
        if job.epsilon:
            unit = f"each {job.person}" if job.person else "each row"
            sums += f", all with noise that protects {unit} at ε = {job.epsilon:g} and δ = {DELTA:g}"
        return (
            f"What leaves: secret shares of {sums}. They open only as a sum over all the job's sites. "
            "An error leaves with no value from your file."
        )

    def _unlisted_categories(self) -> Iterator[str]:
        for column in self._job.columns:
            if column.kind == "category":
                cells = self._exposure.table.column(column.name)
                unlisted = index_in(cells, column.categories, unlisted=-1, missing=0) < 0
                if unlisted.mean() > 0.05:
                    yield (
                        f"{unlisted.mean():.0%} of {column.name} is not among the job's categories, "
                        f"such as {cells.text()[unlisted][0]!r}. Map it under [values] in {POLICY}."
                    )

    def _differences(self) -> Iterator[str]:
        """Say what this request's sums would give away beside those of an earlier one."""
        sites = set(self._job.sites)
        if len(sites) == 2:
            yield "With two sites, the other can work out this site's numbers from a sum."
        for earlier in self._earlier:
            if sites and len(changed := sites ^ set(earlier.request.job.sites)) == 1:
                yield (
                    f"You have consented to a job whose sites differ only by {min(changed)}. Sums with and "
                    "without that site give its numbers away, so ask its owner first."
                )
            if (
                earlier.file_digest != self.file_digest
                and abs(earlier.rows - self._exposure.table.rows) < FEW
            ):
                yield (
                    f"The file has changed since your consent of {earlier.given}, when it had "
                    f"{earlier.rows:,} rows. If only a few rows differ, sums before and after give them away."
                )
