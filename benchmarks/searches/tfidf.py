"""Tf-idf of a column of text, with a linear model."""

from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC

from searches import SEED, Search

SEARCH = Search(
    data="documents",
    rows=2300,
    grid={
        "columns__tfidf__ngram_range": [(1, 1), (1, 2)],
        "columns__tfidf__min_df": [1, 3],
        "columns__tfidf__max_df": [0.5, 0.9],
        "model__C": [0.1, 1, 10],
    },
    scoring=["f1_macro"],
)


def estimator() -> Any:
    columns = ColumnTransformer([("tfidf", TfidfVectorizer(), "text")])
    return Pipeline([("columns", columns), ("model", LinearSVC(random_state=SEED))])
