"""The command that is running, in a form that repeats it."""

import shlex

import click
from click.core import ParameterSource

from crossfold.cli.options import Duration
from crossfold.credentials import redact


def current_command() -> str:
    """With the options that came from the environment written out, and no credentials."""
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
