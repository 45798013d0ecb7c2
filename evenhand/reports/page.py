"""Fills a template. Everything that is not `Markup` is escaped."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from evenhand.reports import wording


def render(template: str, **context: object) -> str:
    """Templates may use the filters count, decimal, percent, points and dollars."""
    return _environment().get_template(template).render(context)


def prepare(*templates: str) -> None:
    """Compile templates ahead of need, while there is nothing else to do."""
    for template in ("base.html", "parts.html", "plot.html", "bars.html", *templates):
        _environment().get_template(template)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("evenhand.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (wording.count, wording.decimal, wording.percent, wording.points, wording.dollars)
    environment.filters.update({form.__name__: form for form in filters})
    return environment
