import traceback
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

import crossfold
from crossfold.credentials import hiding_credentials, is_credential, note_credentials, redact
from crossfold.errors import InputError
from crossfold.models.candidates import shown_parameters
from support import talkative
from support.commands import crossfold as command
from support.talkative import Talkative

X, Y = load_iris(return_X_y=True)
MARK = "Zq9"  # In every credential, and nowhere else.


def leaks(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert any(path.name == "store.sqlite" for path in files)
    # The mark is too short not to turn up by chance in numbers and hashes.
    return {path.name for path in files if f"{MARK}-".encode() in path.read_bytes()}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("--set models.m.params.api_key=abc", "--set models.m.params.api_key=***"),
        ("Model(db_password='a b', C=1)", "Model(db_password='***', C=1)"),
        ("{'X-Api-Key': 'abc', 'n': 1}", "{'X-Api-Key': '***', 'n': 1}"),
        ('{"hfToken": "abc"}', '{"hfToken": "***"}'),
        ("Server=db;UID=me;PWD=abc;", "Server=db;UID=me;PWD=***;"),
        ("key='host=db password=abc'", "key='host=db password=***'"),
        ("Authorization: Bearer abcdef0123456789", "Authorization: Bearer ***"),
        ("redis://:ab/cd@db", "redis://db"),
        ("postgres://u:12/cd@db/x", "postgres://db/x"),
        ("postgres://u:a@b/cd@db/x", "postgres://db/x"),
        ("postgres://me@corp:ab/cd@db/x", "postgres://db/x"),
        ("a://u:p@one,b://u:q@two?to=a@b&code=c", "a://one,b://two"),
        ("host=db password = abc", "host=db password = ***"),
        ("Pwd={a;b}}c};UID=me", "Pwd={***};UID=me"),
        ("https://h/m?rev=1 https://h/m?rev=1&p=abc", "https://h/m?rev=1 https://h/m"),
        ("key=" * 1100 + " pwd=abc", "key=" * 1100 + " pwd=***"),
        ("openai_key=sk-a1b2c3d4e5f6g7h8", "openai_key=***"),
    ],
    ids=lambda text: text[:30],
)
def test_a_credential_is_known_by_its_name(text, shown):
    assert redact(text) == shown


def test_ordinary_parameters_are_not_hidden():
    ordinary = {
        "vect__token_pattern": r"\w+",
        "tokenizer": "whitespace",
        "max_tokens": 4096,
        "pad_token": "[PAD]",
        "label_key": "diagnosis",
        "key": "id",
        "passthrough": "yes",
        "n_passes": 5000,
        "high_pass": "butter",
        "author": "Ada",
        "use_auth_token": True,
        "password": None,
        "use_secret": "auto",
        "num_token": "<NUM>",
        "pass": 2000,
    }
    assert not [name for name, value in ordinary.items() if is_credential(name, value)]
    for text in (repr(ordinary), ", ".join(f"{k}={v}" for k, v in ordinary.items())):
        assert redact(text) == text


def test_a_credential_in_a_list_of_pairs_is_hidden():
    params = {"headers": [("api_key", "ab"), ("X-Token", f"{MARK}-pair"), ("Accept", "csv")]}
    note_credentials(params)
    shown = [["api_key", "***"], ["X-Token", "***"], ["Accept", "csv"]]
    assert shown_parameters(params) == {"headers": shown}
    assert redact(f"Refused {MARK}-pair") == "Refused ***"


def test_a_word_that_is_a_password_and_an_ordinary_value_is_hidden_only_as_the_password():
    params = {"dsn": "db://me:walrus@db", "password": "walrus"}
    note_credentials(params)
    assert redact("Refused walrus") == "Refused ***"
    note_credentials(params := params | {"table": "walrus"})
    assert shown_parameters(params) == {"dsn": "db://db", "password": "***", "table": "walrus"}


def test_a_search_stores_and_shows_no_credential(tmp_path, capsys):
    url = f"postgres://me:{MARK}-url@db/x"
    grid = {"url": [url], "inner": [Talkative(f"{MARK}-inner")], "fails": [False, True]}
    estimator = Talkative(f"{MARK}-own", token_pattern="[a-z]+")
    search = crossfold.GridSearchCV(
        estimator, grid, cv=2, n_jobs=1, out=tmp_path, verbose=3, refit=False
    )
    with pytest.warns(match="Refused|fits failed|non-finite") as warned:
        search.fit(X, Y)
    failing = crossfold.GridSearchCV(estimator, grid | {"fails": [True]}, n_jobs=1)
    with pytest.raises(PermissionError) as raised:
        failing.set_params(error_score="raise").fit(X, Y)
    said = [*(str(w.message) for w in warned), *traceback.format_exception(raised.value)]
    said = " ".join([*said, *capsys.readouterr(), search._ranking_html()])
    assert "Refused *** and *** at postgres://db/x" in said
    assert "[a-z]+" in said
    assert MARK not in said
    assert not leaks(tmp_path)
    assert search.cv_results_["params"][0]["url"] == url


def test_a_run_stores_and_shows_no_credential(tmp_path):
    (tmp_path / "talkative.py").write_text(Path(talkative.__file__).read_text())
    model = "models.m"
    words = [
        *("sklearn:iris", "--folds", "2"),
        *("--set", f"{model}.estimator=talkative.Talkative"),
        *("--set", f"{model}.params.api_key={MARK}-set"),
        *("--set", f"{model}.params.inner={{headers: {{Authorization: {MARK}-deep}}}}"),
        *("--set", f"{model}.grid.url=['postgres://me:{MARK}-url@db/x']"),
        *("--set", f"{model}.grid.token_pattern=[letters]"),
        *("--set", f"{model}.grid.fails=[false, true]"),
    ]
    done = command(tmp_path, "run", *words, "--out", "runs")
    assert "token_pattern=letters" in done.stdout
    assert "Refused *** and ***" in done.stdout
    assert MARK not in done.stdout + done.stderr
    assert leaks(tmp_path / "runs") == {"model.joblib"}
    assert crossfold.load(tmp_path / "runs").best["params"]["url"] == "postgres://db/x"


def test_the_fields_of_an_error_are_redacted():
    url = "s3://me:hunter2@bucket/a.csv"
    with pytest.raises(InputError) as raised, hiding_credentials():
        raise InputError(f"{url} is empty.", fix=f"Fill {url}.", place=url, source=url)
    assert str(raised.value).count("s3://bucket/a.csv") == 4
