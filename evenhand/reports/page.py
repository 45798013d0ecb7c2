"""Fills a template. Everything that is not `Markup` is escaped."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from evenhand.reports import wording

_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_RIGHT_TO_LEFT = re.compile(f"{_LETTER}(?:[\\s\u200c\u200d'-]*{_LETTER})*")


def render(template: str, **context: object) -> str:
    """Templates may use the filters that `_environment` lists."""
    return _environment().get_template(template).render(context)


def prepare(*templates: str) -> None:
    """Compile templates ahead of need, while there is nothing else to do."""
    for template in (
        "base.html",
        "style.css",
        "parts.html",
        "figures.html",
        "plot.html",
        "bars.html",
        *templates,
    ):
        _environment().get_template(template)


def css_string(text: str) -> str:
    """Quote any text for a style."""
    return '"' + re.sub(r"[^A-Za-z0-9 ]", lambda found: f"\\{ord(found[0]):06x} ", text) + '"'


def _with_right_to_left_isolated(value: object) -> object:
    """Keep a name in Arabic or Hebrew from turning round the figures and signs that stand beside it."""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return _RIGHT_TO_LEFT.sub("\u2067\\g<0>\u2069", str(value)) if is_text else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("evenhand.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_with_right_to_left_isolated,
    )
    filters = (
        css_string,
        wording.count,
        wording.counted,
        wording.decimal,
        wording.percent,
        wording.points,
        wording.dollars,
        wording.times_as_likely,
    )
    environment.filters.update({form.__name__: form for form in filters})
    return environment
