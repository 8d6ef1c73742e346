"""Options that several commands share, and the words that repeat a command."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from crossfold.credentials import redact
from crossfold.data.locations import local_path
from crossfold.errors import InputError
from crossfold.text import seconds

if TYPE_CHECKING:
    from crossfold.spec.reading import SpecFile

Decorator = Callable[[Any], Any]

DEFAULT_OUT = "crossfold-runs"
FILE_OR_URL = click.Path(readable=False)
"""Left as text and unchecked, but completed by the shell."""


class LocalPath(click.Path):
    """A `Path` to runs or predictions, which cannot be a URL."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return local_path(str(super().convert(value, param, ctx)))
        except InputError as error:
            self.fail(str(error), param, ctx)


class Duration(click.ParamType[float]):
    """An option's type that reads text such as 90s as seconds."""

    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            return seconds(value)
        except InputError as error:
            self.fail(str(error), param, ctx)


def option(flag: str, *names: str, **settings: Any) -> Decorator:
    """An option that also reads CROSSFOLD_<OPTION>."""
    variable = "CROSSFOLD_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, **settings)


as_json = option("--json", "as_json", is_flag=True, help="Print JSON.")
no_share = option(
    "--no-share", is_flag=True, help="Fit every pair from nothing, as a Dask task of its own."
)
run_path = click.argument("path", default=DEFAULT_OUT, envvar="CROSSFOLD_OUT", type=LocalPath())

_SPEC_OPTIONS = [
    click.argument("source", metavar="SPEC.yaml|DATA", type=FILE_OR_URL),
    option("--target", metavar="COL", help="The column to predict: a name, or a position from 0."),
    option(
        "--model",
        multiple=True,
        metavar="NAME",
        help="Search only these models: linear, forest, boosting, svm, neighbours, "
        "an estimator's class, or those named in a spec.",
    ),
    option("--param", multiple=True, metavar="NAME=A,B", help="Values to try for a parameter."),
    option("--cv", metavar="KIND", help="How to split, such as kfold or time-series."),
    option("--folds", type=int, metavar="K", help="The number of folds."),
    option("--scoring", multiple=True, metavar="NAME", help="Metrics. The first one ranks."),
    option("--groups", metavar="COL", help="Keep rows with the same value here together."),
    option("--time", metavar="COL", help="Always train on the past and score on the future."),
    option("--drop", multiple=True, metavar="COL", help="Columns to leave out, as A,B."),
    option(
        "--set",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        help="Any key of a spec, such as data.task=regression.",
    ),
]


def spec_options(command: Any) -> Any:
    """The arguments of `read_source`."""
    for decorate in reversed(_SPEC_OPTIONS):
        command = decorate(command)
    return command


def read_source(source: str, **narrowing: Any) -> "SpecFile":
    from crossfold.spec.reading import overrides_from_options, read_spec

    if source.lower().endswith((".yaml", ".yml")):
        return read_spec(Path(source), overrides_from_options(**narrowing))
    return read_spec({}, overrides_from_options(path=source, **narrowing))


def current_command() -> str:
    """The running command, with options from the environment written out, and no credentials."""
    import shlex

    context = click.get_current_context()
    words = ["crossfold", str(context.info_name)]
    for parameter in context.command.params:
        name, flag = str(parameter.name), parameter.opts[0]
        value = context.params.get(name)
        if value is None or context.get_parameter_source(name) is ParameterSource.DEFAULT:
            continue
        if isinstance(value, bool):
            words += [flag] * value
            continue
        for each in value if parameter.multiple else [value]:
            text = f"{each:.15g}" if isinstance(each, float) else redact(str(each))
            text += "s" * isinstance(parameter.type, Duration)
            words += [text] if isinstance(parameter, click.Argument) else [flag, text]
    return shlex.join(words)
