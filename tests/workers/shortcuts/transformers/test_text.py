import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import ParameterSampler

from crossfold_workers.shortcuts.cache import Cache
from crossfold_workers.shortcuts.protocol import Declined
from crossfold_workers.shortcuts.transformers.text import TextTokenisedOnce

COUNTING = {
    "min_df": [1, 2, 0.0, 0.05],
    "max_df": [1.0, 0.5, 12],
    "max_features": [None, 7, 40, 10_000],
    "binary": [False, True],
}
WEIGHING = {
    "norm": ["l1", "l2", None],
    "use_idf": [False, True],
    "smooth_idf": [False, True],
    "sublinear_tf": [False, True],
}


@pytest.mark.parametrize(
    ("kind", "options"), [(CountVectorizer, COUNTING), (TfidfVectorizer, COUNTING | WEIGHING)]
)
@pytest.mark.parametrize(
    ("fixed", "form", "first"),
    [
        ({}, list, True),
        ({"ngram_range": (1, 2), "stop_words": ["w1"]}, pd.Series, True),
        ({"analyzer": "char_wb", "ngram_range": (2, 3)}, np.array, False),
        ({"dtype": np.float32}, pd.Series, False),
    ],
)
def test_gives_identical_matrices(served, documents, labels, kind, options, fixed, form, first):
    group = [kind(**fixed, **params) for params in ParameterSampler(options, 12, random_state=0)]
    assert len(served(TextTokenisedOnce(), group, form(documents), labels, first=first)) == 12


def test_follows_the_sparse_interface(served, documents, labels):
    with sklearn.config_context(sparse_interface="sparray"):
        assert served(TextTokenisedOnce(), [TfidfVectorizer()], documents, labels) == [0]


def test_needs_no_room_in_the_cache(served, documents, labels):
    group = [TfidfVectorizer()]
    assert served(TextTokenisedOnce(), group, documents, labels, cache=Cache(0)) == [0]


def test_leaves_limits_that_keep_no_term(served, documents, labels):
    group = [CountVectorizer(min_df=9, max_df=3), CountVectorizer(), CountVectorizer(min_df=99)]
    assert served(TextTokenisedOnce(), group, documents, labels) == [1]


def test_tells_analyzers_apart_in_the_cache(served, documents, labels):
    cache = Cache()
    for analyzer in (lambda text: text.split(), lambda text: text.split()[:3]):
        group = [CountVectorizer(analyzer=analyzer)]
        assert served(TextTokenisedOnce(), group, documents, labels, cache=cache) == [0]


def test_tokenises_once_for_all_folds(splits, documents, labels, monkeypatch):
    decoded = []
    monkeypatch.setattr(CountVectorizer, "decode", lambda _, text: decoded.append(text) or text)
    group = [TfidfVectorizer(min_df=1), TfidfVectorizer(min_df=2)]
    for split in splits(documents, labels):
        assert len(list(TextTokenisedOnce().fit(group, split))) == 2
    assert len(decoded) == len(documents) + 3


def test_warns_as_scikit_learn_does(splits, documents, labels):
    group = [CountVectorizer(tokenizer=str.split)]
    with pytest.warns(UserWarning, match="'token_pattern' will not be used"):
        list(TextTokenisedOnce().fit(group, next(splits(documents, labels))))


@pytest.mark.parametrize("params", [{"vocabulary": ["w1"]}, {"input": "filename"}])
def test_declines_by_parameters(params):
    with pytest.raises(Declined):
        TextTokenisedOnce().varies(CountVectorizer(**params))


def test_declines_an_unknown_version(monkeypatch):
    assert TextTokenisedOnce().varies(CountVectorizer())
    monkeypatch.setattr(sklearn, "__version__", "9.0.0")
    with pytest.raises(Declined):
        TextTokenisedOnce().varies(CountVectorizer())
