"""The keyword options of the Python API, which are the settings that the job's classes declare."""

from collections.abc import Collection, Mapping
from typing import Any

from evenhand_core.errors import InputError, suggest


def given_options(options: Mapping[str, object], known: Collection[str]) -> dict[str, Any]:
    """Return the options that are not None as plain Python values, and refuse an unknown one."""
    for name in options.keys() - known:
        raise InputError(f"There is no option {name!r}. {suggest(name, known)}")
    return {name: _plain(value) for name, value in options.items() if value is not None}


def _plain(value: object) -> object:
    """Turn NumPy's and pandas' scalars and arrays into Python's."""
    if isinstance(value, list | tuple | set):
        return list(map(_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value
