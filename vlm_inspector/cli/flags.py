"""A click command from a function whose parameters are annotated with `Option` or `Argument`.

Typer does the same, but it would add seven packages to a trainer's environment.
"""

import inspect
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import click

INTERRUPTED = 130
TYPE_SETTINGS = ("min", "max", "exists", "file_okay")


class Option:
    """Takes click's settings for an option, a range or a path. Without names, it is named after its parameter."""

    def __init__(self, *names: str, **settings: Any) -> None:
        self.names, self.settings = names, settings


class Argument(Option):
    pass


class _Command(click.Command):
    argument_help: list[tuple[str, str]]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.argument_help:
            with formatter.section("Arguments"):
                formatter.write_dl(self.argument_help)
        super().format_options(ctx, formatter)


def command_of(name: str, function: Callable[..., object]) -> click.Command:
    """A parameter that is annotated as `click.Context` gets the context."""
    hints = get_type_hints(function, include_extras=True)
    given = inspect.signature(function).parameters
    contexts = [key for key in given if hints[key] is click.Context]
    marks = {key: _marked(hints[key]) for key in given if key not in contexts}

    def run(**values: object) -> None:
        values = {key: (list(value) or None) if isinstance(value, tuple) else value for key, value in values.items()}
        try:
            function(**values, **dict.fromkeys(contexts, click.get_current_context()))
        except KeyboardInterrupt:  # click would exit with 1, which means that a fault was found
            raise SystemExit(INTERRUPTED) from None

    parameters = [_parameter(given[key], kind, mark) for key, (kind, mark) in marks.items()]
    command = _Command(name, callback=run, params=parameters, help=inspect.getdoc(function))
    arguments = [mark.settings for _, mark in marks.values() if isinstance(mark, Argument)]
    command.argument_help = [(each["metavar"].strip("[]"), each["help"]) for each in arguments if "help" in each]
    return command


def _marked(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) is Annotated else (hint, Option())


def _parameter(given: inspect.Parameter, kind: Any, mark: Option) -> click.Parameter:
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    repeats = get_origin(kind) is list
    settings = dict(mark.settings)
    bounds = {key: settings.pop(key) for key in TYPE_SETTINGS if key in settings}
    if kind is not bool:
        settings["type"] = _type(get_args(kind)[0] if repeats else kind, bounds)
    if given.default is given.empty:
        settings["required"] = True
    elif given.default is not None or kind is bool:
        settings["default"] = given.default.value if isinstance(given.default, Enum) else given.default
    if isinstance(mark, Argument):
        settings.pop("help", None)
        if "required" not in settings:
            settings |= {"required": False, "metavar": f"[{settings['metavar'].strip('[]')}]"}
        return click.Argument([given.name], nargs=-1 if repeats else 1, **settings)
    dashed = given.name.replace("_", "-")
    names = mark.names or [f"--{dashed}/--no-{dashed}" if kind is bool else f"--{dashed}"]
    if kind is bool:
        settings["is_flag"] = True
    return click.Option([*names, given.name], multiple=repeats, show_default=True, show_envvar=True, **settings)


def _type(kind: Any, bounds: dict[str, Any]) -> Any:
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind))
    if issubclass(kind, Enum):
        return _Member(kind)
    if kind is Path:
        return click.Path(path_type=Path, **bounds)
    if bounds:
        return click.IntRange(**bounds) if kind is int else click.FloatRange(**bounds)
    return kind


class _Member(click.Choice):  # type: ignore[type-arg]  # generic only since click 8.2
    """Chosen by value, where click would choose by name."""

    def __init__(self, kind: type[Enum]) -> None:
        super().__init__([member.value for member in kind])
        self._kind = kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Enum:
        return self._kind(super().convert(value, param, ctx))
