"""Which of a site's rows belong to one person, and which half each person is dealt to.

A person's key depends on no seed and no other row, so the same person is in the same half at every site.
"""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from evenhand_core.tables import Column, Table
from evenhand_core.training import Ints, Mask
from evenhand_core.training.encoding import index_in, numeric_values
from evenhand_core.training.job import TrainJob
from evenhand_core.training.people import Keys

_LOOK_ALIKES = 0.2
"""Rows with equal inputs are taken for different people if this share of such sets differ in outcome."""
_LARGEST_PERSON = 0.02
"""So is a set of equal rows that makes up more than this share of the site."""


def person_keys(table: Table, job: TrainJob, labels: Ints, groups: Ints) -> Keys:
    """Return each row's key: its person's if the job names that column, else one that its copies share."""
    if not job.person:
        return _copy_keys(table, job, labels, groups)
    keys, blank = named_keys(table.column(job.person))
    if blank.any():
        keys[blank] = _copy_keys(table.take(blank), job, labels[blank], groups[blank])
    return keys


def named_keys(people: Column) -> tuple[Keys, Mask]:
    """Return the key of each row's person, and mark the rows that name none."""
    codes, names = people.categories()
    digests = b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in ["", *names])
    return np.frombuffer(digests, "<u8")[codes + 1], codes < 0


def unnamed_keys(numbers: Ints) -> Keys:
    """Return a key of its own for each distinct number."""
    return _hashed([numbers], len(numbers))


def numbered(keys: Keys) -> Ints:
    """Number each row's person from 0."""
    return np.unique(keys, return_inverse=True)[1]


def half_of(keys: Keys) -> Ints:
    return (keys & 1).astype(np.int8)


def _copy_keys(table: Table, job: TrainJob, labels: Ints, groups: Ints) -> Keys:
    """Give exact duplicates one key, unless they are plainly different people who look alike.

    A table of a few coarse columns is full of equal rows by chance. Keeping those together would show each
    half only one outcome for each kind of person, and would count thousands of people as a few dozen.
    """
    inputs = _hashed(_input_codes(table, job), table.rows)
    keys = _hashed([inputs, labels, groups], table.rows)
    look_alikes = _look_alikes(inputs, keys)
    salt = keys.sum(dtype=np.uint64)  # Otherwise the first row of every site would be one person.
    keys[look_alikes] = unnamed_keys(np.flatnonzero(look_alikes).astype(np.uint64) + salt)
    return keys


def _look_alikes(inputs: Keys, keys: Keys) -> Mask:
    """Mark the rows that share their inputs by chance. Copies never differ in label or group."""
    _, kind, sizes = np.unique(inputs, return_inverse=True, return_counts=True)
    any_key = np.empty(len(sizes), keys.dtype)
    any_key[kind] = keys
    mixed = np.bincount(kind, keys != any_key[kind], len(sizes)) > 0
    if mixed.sum() >= max(_LOOK_ALIKES * (sizes > 1).sum(), 3):
        return np.ones(len(keys), bool)
    return np.asarray((mixed | (sizes > max(_LARGEST_PERSON * len(keys), 10)))[kind])


def _input_codes(table: Table, job: TrainJob) -> Iterator[Ints]:
    sensitive = {column.name for column in job.sensitive}
    for column in job.columns:
        if column.name in sensitive:
            continue
        if column.kind == "category":
            yield index_in(table.column(column.name), column.categories, unlisted=-1, missing=-2)
        else:
            values = np.nan_to_num(numeric_values(table, column), nan=np.inf)
            yield (values + 0.0).view(np.int64)


def _hashed(columns: Iterable[Ints], rows: int) -> Keys:
    """Mix whole numbers into one well-spread key for each row, with SplitMix64's steps. It hides nothing."""
    keys = np.zeros(rows, np.uint64)
    for column in columns:
        keys += column.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            keys ^= keys >> shift
            keys *= np.uint64(factor)
    return keys
