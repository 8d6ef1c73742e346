"""The commands that fit nothing."""

from pathlib import Path
from typing import Any

import click

from crossfold.cli import options


@click.command()
@options.spec_options
@options.no_share
@options.as_json
def plan(no_share: bool, as_json: bool, **source: Any) -> None:
    """Check a search and count its work, without fitting anything.

    \b
    Example:
      crossfold plan search.yaml
    """
    spec_file = options.read_source(**source)

    from crossfold.cli import terminal, views
    from crossfold.runs.planning import plan_experiment
    from crossfold.runs.preparation import prepare

    with terminal.keeping_stdout_clean():
        planned = plan_experiment(prepare(spec_file), share=not no_share)
    terminal.present(planned, as_json, views.plan)


@click.command()
@options.spec_options
@options.as_json
def folds(as_json: bool, **source: Any) -> None:
    """Show each fold's sizes, class shares, groups and time span.

    \b
    Example:
      crossfold folds titanic.csv --target Survived
    """
    spec_file = options.read_source(**source)

    from crossfold.cli import terminal, views
    from crossfold.data.folds.checks import find_hazards
    from crossfold.data.folds.overview import describe_folds
    from crossfold.runs.preparation import split_data
    from crossfold.runs.records import FoldsSummary

    with terminal.keeping_stdout_clean(), spec_file.located():
        splits = split_data(spec_file.spec)
    overview: FoldsSummary = {
        "scheme": splits.description,
        "n_folds": len(splits.folds),
        "folds": describe_folds(splits),
        "safeguards": splits.safeguards,
        "doubts": splits.doubts,
        "notes": [*splits.train.notes, *splits.notes],
        "warnings": [*splits.warnings, *find_hazards(splits)],
    }
    terminal.present(overview, as_json, views.folds)


@click.command()
@options.spec_options
def init(**source: Any) -> None:
    """Print the default search for a data file as a spec, to edit.

    \b
    Example:
      crossfold init titanic.csv --target Survived > search.yaml
    """
    spec_file = options.read_source(**source)

    from crossfold.cli.template import commented_spec
    from crossfold.data.load import load_dataset

    with spec_file.located():
        text = commented_spec(spec_file.spec, load_dataset(spec_file.spec.data))
    click.echo(text.encode(), nl=False)


@click.command()
@options.run_path
@options.as_json
def show(path: Path, as_json: bool) -> None:
    """Print the summary of a finished or running run.

    PATH is a run's folder, or an output folder for the run that was last started.

    \b
    Example:
      crossfold show crossfold-runs
    """
    from crossfold.cli import terminal, views
    from crossfold.runs.store.folders import find_run
    from crossfold.runs.summary.reading import read_summary

    terminal.present(read_summary(find_run(path)), as_json, views.summary)


@click.command()
def schema() -> None:
    """Print the JSON Schema of a spec, for completion in editors.

    \b
    Example:
      crossfold schema > crossfold.schema.json
    Then begin a spec with the line:
      # yaml-language-server: $schema=crossfold.schema.json
    """
    import json

    from crossfold.cli.json_schema import json_schema

    click.echo(json.dumps(json_schema(), indent=1))
