"""Turns the settings that core declares into the options of commands."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any, get_type_hints

import typer

from evenhand_core.options import Option, parts_of
from evenhand_core.tables.text import ReadOptions


@dataclass(frozen=True)
class OptionsOf:
    """Marks a command's parameter that stands for every `Option` of some classes of settings."""

    classes: tuple[type, ...]
    build: Callable[..., object] = dict
    """Makes the parameter's value from the options that were given."""
    only: tuple[str, ...] | None = None
    """The settings to offer, if not all."""


Reading = Annotated[ReadOptions, OptionsOf((ReadOptions,), ReadOptions)]


@dataclass(frozen=True)
class _Setting:
    name: str
    option: Option
    parts: list[object]
    default: object

    def parameter(self) -> inspect.Parameter:
        """Describe the option to Typer. Its value is None unless the user gives it."""
        option = self.option
        is_text = option.parse or str in self.parts
        plain = next((it for it in (bool, float, int) if it in self.parts and not is_text), str)
        shows_default = isinstance(self.default, str | int | float) and plain is not bool
        declared = typer.Option(
            option.flag or f"--{self.name.replace('_', '-')}",
            metavar=option.metavar or None,
            help=option.help + f"  [default: {self.default}]" * shows_default,
            show_default=False,
        )
        kind: Any = list[plain] if tuple in self.parts else plain  # type: ignore[valid-type]
        return inspect.Parameter(
            self.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, declared],
        )

    def read(self, typed: Any) -> object:
        parse = self.option.parse
        if tuple in self.parts:
            return tuple(value for word in typed for value in (parse(word) if parse else [word]))
        return parse(typed) if parse else typed


def with_declared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each `OptionsOf` parameter by its options, and gather them again for the call."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, tuple[OptionsOf, list[_Setting]]] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if marks := _marks(parameter.annotation, OptionsOf):
            settings = [setting for declaring in marks[0].classes for setting in _settings(declaring)]
            settings = [it for it in settings if marks[0].only is None or it.name in marks[0].only]
            groups[name] = marks[0], settings
            parameters += [setting.parameter() for setting in settings]
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))

    @wraps(command)
    def call(**arguments: Any) -> None:
        for name, (group, settings) in groups.items():
            typed = [(it, arguments.pop(it.name)) for it in settings]
            arguments[name] = group.build(
                **{it.name: it.read(word) for it, word in typed if word not in (None, [])}
            )
        command(**arguments)

    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def _settings(declaring: type) -> list[_Setting]:
    fields = getattr(declaring, "model_fields", {})
    return [
        _Setting(name, option, list(parts_of(hint)), fields[name].default if name in fields else None)
        for name, hint in get_type_hints(declaring, include_extras=True).items()
        for option in _marks(hint, Option)
    ]


def _marks(annotation: object, kind: type) -> list[Any]:
    return [mark for mark in getattr(annotation, "__metadata__", ()) if isinstance(mark, kind)]
