"""The spellings of true and false, and how one file's are matched with another's."""

from collections.abc import Collection

TRUTHS = dict.fromkeys(("true", "yes", "1", "t", "y", "wahr", "vrai", "verdadero", "ja", "oui", "sí"), True)
TRUTHS |= dict.fromkeys(("false", "no", "0", "f", "n", "falsch", "faux", "falso", "nein", "non"), False)
"""By folded spelling. The foreign words are those that spreadsheets write."""


def same_truths(found: Collection[str], listed: Collection[str]) -> dict[str, str]:
    """Match each found spelling of true or false that is not listed with the listed one that means the same.

    All values are folded. Digits are no truths beside other digits, as in 0, 1, 2, and letters are none
    beside other letters, as in F, M.
    """
    wanted, offered = _truths_among(listed), _truths_among(found)
    meanings = {truth: value for value, truth in wanted.items()}
    if len(meanings) < len(wanted) or (len(meanings) < 2 and len(listed) > 1):
        return {}
    return {
        value: meanings[truth]
        for value, truth in offered.items()
        if truth in meanings and value not in listed
    }


def _truths_among(values: Collection[str]) -> dict[str, bool]:
    codes = {_shape(value) for value in values if value not in TRUTHS} - {"word"}
    return {value: TRUTHS[value] for value in values if value in TRUTHS and _shape(value) not in codes}


def _shape(value: str) -> str:
    return "word" if len(value) != 1 else "digit" if value.isdigit() else "letter"
