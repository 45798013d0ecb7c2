"""One finished model on all of a site's rows, which need not have labels yet."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from evenhand_client.site.people import numbered, person_keys
from evenhand_client.site.records import cells_of, check_table
from evenhand_client.site.samples import BLOCK_ROWS
from evenhand_client.site.tallying import Tallier
from evenhand_core.tables import Table
from evenhand_core.training import Floats, Ints, Mask
from evenhand_core.training.absent import absent_inputs
from evenhand_core.training.cells import NO_LABEL
from evenhand_core.training.family import decide
from evenhand_core.training.halves import uncorrected
from evenhand_core.training.model import Model
from evenhand_core.training.people import Recurrence
from evenhand_core.training.questions.measuring import Audited
from evenhand_core.training.rates import MIN_ROWS
from evenhand_core.training.scores import GRID, histogram_of, usual_bins_of
from evenhand_core.training.shift import ShiftCheck


def counted_without_label(labels: Ints) -> Mask:
    """Mark the unlabelled rows that an audit counts. A few beside labelled ones would stand out."""
    unlabelled = labels == NO_LABEL
    return np.asarray(unlabelled & (unlabelled.sum() >= MIN_ROWS or unlabelled.all()))


def audit_counts(table: Table, model: Model) -> Audited:
    """Tally the model on the table, decided exactly as `predict` decides."""
    job = model.encoding.job
    labels, groups, _ = check_table(table, job, needs_labels=False)
    without_label, counted = (labels == NO_LABEL).sum(), (labels != NO_LABEL) | counted_without_label(labels)
    if not counted.all():
        table, labels, groups = table.take(counted), labels[counted], groups[counted]
    with ThreadPoolExecutor(1) as background:  # Both halves of the work are outside Python's lock.
        scoring = background.submit(_scored, table, model)
        keys, known = person_keys(table, job, labels, groups), np.flatnonzero(labels != NO_LABEL)
        # Only matching needs all the rows encoded at once.
        encoded = model.encoding.encode(table)[known] if job.notion == "face" else None
        cells, _ = cells_of(job, groups[known], labels[known], encoded, len(known))
        all_cells, _ = cells_of(job, groups, np.zeros_like(labels))
        people = numbered(keys)
        of_labelled, of_all = (
            Tallier(job, cells, people[known]),
            Tallier(job.about_selection, all_cells, people),
        )
        logits, usage = scoring.result()
    estimates = uncorrected(decide(logits[None]))

    # Only what the owner consented to has a say here, which is the model's knots and not its profiles.
    check, absent = ShiftCheck(model.encoding, {}), absent_inputs(table, job)
    check.add(model.as_trained(table))
    return Audited(
        tally=of_labelled(estimates[:, known]).of_model(0),
        all_rows=of_all(estimates).of_model(0),
        recurrence=Recurrence.of(keys),
        without_label=np.array(without_label),
        histogram=histogram_of(job, cells, logits[known]),
        logits=np.bincount(usual_bins_of(logits), minlength=len(GRID)).astype(float),
        usage=usage,
        sites_with_shift=np.array(
            int(any(it.is_shift and it.column not in absent for it in check.findings()))
        ),
        sites_lacking=np.isin(job.inputs, absent).astype(np.int64),
    )


def _scored(table: Table, model: Model) -> tuple[Floats, Floats]:
    """Return each row's logit, and the rows' weight in each slot."""
    logits, usage = [], np.zeros(model.encoding.width)
    for block in np.array_split(np.arange(table.rows), table.rows // BLOCK_ROWS + 1):
        rows = model.encode(table.take(block))
        logits.append(model.outputs(rows).logits)
        usage += rows.usage()
    return np.concatenate(logits), usage
