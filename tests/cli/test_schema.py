import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from crossfold.cli import cli
from crossfold.errors import InputError
from crossfold.spec.document import parse_yaml
from crossfold.spec.reading import read_spec

EXAMPLES = sorted(Path(__file__).parents[2].glob("examples/**/*.yaml"))


def printed(*arguments):
    return CliRunner().invoke(cli, arguments, catch_exceptions=False).stdout


def document(text):
    return parse_yaml(text, "test")[0]


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(printed("schema"))
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_examples_and_what_init_prints_are_valid(validator):
    assert EXAMPLES
    texts = [path.read_text("utf-8") for path in EXAMPLES]
    for text in [*texts, printed("init", "sklearn:wine"), printed("init", "sklearn:diabetes")]:
        validator.validate(document(text))


@pytest.mark.parametrize(
    "text",
    [
        "cv: 5, nested: group-kfold, search: race",
        "cv: {kind: 'mine:Splitter', anything: 1}, test: null, seed: null",
        "scoring: 'accuracy, f1', only: forest, simplest: [-C], positive: 1",
        "scoring: ['mine:score'], search: {kind: random, n_iter: 3}",
        "models: [forest, SVC]",
        "models: forest",
        "models: {forest: null, svm: SVC, tree: {grid: {max_depth: 3}}}",
        "models: {m: {steps: {a: [null, PCA, {estimator: PCA, grid: [{}]}], b: SVC}}}",
        "grid: {C: {log: [0.1, 10], n: 3}, base: {estimator: SVC}}",
        "data: {path: a.csv, target: -1, drop: id, features: [a, 2], missing: '?', separator: tab}",
    ],
)
def test_short_forms_are_valid(validator, text):
    spec = {"data": {"path": "a.csv"}} | document(f"{{{text}}}")
    read_spec(spec)
    validator.validate(spec)


@pytest.mark.parametrize(
    "text",
    [
        "modles: [forest]",
        "data: {target: y}",
        "data: {path: a.csv, traget: y}",
        "search: gird",
        "seed: -1",
        "models: {m: {estimater: SVC}}",
        "models: {m: {steps: {a: {grdi: {}}}}}",
        "grid: {C: {log: [1], n: 3}}",
    ],
)
def test_mistakes_are_invalid(validator, text):
    spec = {"data": {"path": "a.csv"}} | document(f"{{{text}}}")
    with pytest.raises(InputError):
        read_spec(spec)
    assert not validator.is_valid(spec)


def test_editors_are_offered_the_usual_names(validator):
    for name in ("stratified-kfold", "n_splits", "roc_auc", "RandomForestClassifier", "log"):
        assert f'"{name}"' in json.dumps(validator.schema)
