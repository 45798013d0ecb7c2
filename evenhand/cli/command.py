"""What holds for every command: no option is dropped, and an error advises none that it lacks."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from typer.core import TyperCommand, TyperOption

from evenhand_core.errors import EvenhandError, InputError, error_for

_OF_READING = {"columns", "decimal", "day-first", "month-first", "encoding", "sheet"}
_OF_A_JOB = {
    *("advantaged", "category", "holdout-after", "ignore", "keep", "negative", "number", "person", "time"),
    *("epsilon", "max-weight", "missing"),
    *("cost-ratio", "decreasing", "family", "increasing", "selection-rate", "sites-per-person"),
}
_OPTION_OR_COMMAND = re.compile(r"`evenhand [^`]*`|(?<![\w'\"-])--([a-z][a-z-]*[a-z])")


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            is_single = isinstance(option, TyperOption) and not option.multiple
            if times > 1 and is_single and (option.secondary_opts or not option.is_flag):  # type: ignore[attr-defined]
                names = " or ".join([*option.opts, *option.secondary_opts])
                raise InputError(f"{names} is given {times} times, and takes one value.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except EvenhandError as error:
            own = [name for it in self.params for name in (*it.opts, *it.secondary_opts)]
            raise error_for(error.exit_code, with_keys(error.for_owner(), own)) from None


def with_keys(message: str, options: Collection[str] = ()) -> str:
    """Rewrite advice on settings that are not among a command's `options`, as the keys of their files."""
    places: dict[str, str] = {}

    def as_key(match: re.Match[str]) -> str:
        if match[0] in options or match[1] not in _OF_READING | _OF_A_JOB:
            return match[0]
        key = "day_first = false" if match[1] == "month-first" else match[1].replace("-", "_")
        place = "under [reading] in the kit's policy.toml" if match[1] in _OF_READING else "in the job file"
        places[key.split()[0]] = place
        return f"`{key}`"

    message = _OPTION_OR_COMMAND.sub(as_key, message)
    return " ".join([message, *(f"`{key}` goes {place}." for key, place in places.items())])
