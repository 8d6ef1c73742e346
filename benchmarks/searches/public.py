"""Sixteen searches drawn at random from public code, each named by its kind and its draw.

The grids and options are the originals', except where noted. The data is not: it is chosen so that
scikit-learn needs 10 to 60 seconds of CPU.
"""

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import (
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier

from searches.data import Data, dummies, products, standardised
from searches.definition import Search


def forest_126(data: Data) -> Search:
    """The original also has `min_samples_split=5`, for 108 candidates."""
    grid = {
        "n_estimators": [50, 100, 200],
        "max_depth": [5, 10, 20, None],
        "min_samples_split": [2, 10],
        "min_samples_leaf": [1, 2, 4],
    }
    X, y = data.titanic()
    male = (X["Sex"] == "male").astype(int)
    X = X[["Pclass", "Age", "SibSp", "Parch", "Fare"]].assign(male=male)
    model = RandomForestClassifier(random_state=1)
    return Search(X.fillna(X.median()), y, model, grid, cv=5, scoring="roc_auc")


def forest_58(data: Data) -> Search:
    """Eleven more labels are derived from the messages. The original's tokenizer is left out."""
    X, spam = data.messages(3000)
    marks = ["?", "!", ",", "..", "'", ":", "&", "-", "/", "2", "0"]
    y = np.column_stack([spam, *([mark in text for text in X] for mark in marks)])
    forests = MultiOutputClassifier(RandomForestClassifier(random_state=1))
    model = Pipeline([("words", CountVectorizer()), ("tfidf", TfidfTransformer()), ("m", forests)])
    grid = {
        "tfidf__use_idf": [True, False],
        "m__estimator__n_estimators": [8, 10],
        "m__estimator__min_samples_split": [3, 4],
    }
    return Search(X, y, model, grid, cv=5)


def forest_57(data: Data) -> Search:
    model = Pipeline(
        [
            ("scale", StandardScaler()),
            ("m", RandomForestRegressor(n_estimators=100, random_state=1)),
        ]
    )
    grid = {
        "m__max_features": [1.0, "sqrt", "log2"],
        "m__max_depth": [None],
    }  # The original has "auto".
    return Search(*data.houses(4000), model, grid, cv=10)


def forest_8(data: Data) -> Search:
    X, y = data.titanic()
    X = X[["Name", "Embarked", "SibSp", "Parch", "Sex", "Pclass"]].fillna({"Embarked": "S"})
    prepare = ColumnTransformer(
        [
            ("words", CountVectorizer(max_features=400, stop_words="english"), "Name"),
            ("kinds", OneHotEncoder(handle_unknown="ignore"), ["Embarked", "SibSp", "Parch"]),
            ("binary", OneHotEncoder(drop="if_binary", handle_unknown="ignore"), ["Sex"]),
            ("ranks", OrdinalEncoder(categories=[[1, 2, 3]]), ["Pclass"]),
        ]
    )
    model = Pipeline([("prepare", prepare), ("m", RandomForestClassifier(random_state=1))])
    grid = {
        "prepare__words__max_features": [400, 500, 600, 700, 800],
        "m__max_depth": [None, 10, 20, 30, 40, 50, 60],
        "m__max_features": ["sqrt", "log2"],  # The original has "auto".
        "m__class_weight": ["balanced", None],
    }
    scoring = ["f1_weighted", "recall_weighted", "precision_weighted"]
    return Search(X, y, model, grid, cv=5, scoring=scoring, n_iter=30)


def forest_80(data: Data) -> Search:
    grid = {
        "n_estimators": [100, 200, 300],
        "max_depth": [None, 10, 20],
        "min_samples_split": [2, 5, 10],
        "min_samples_leaf": [1, 2, 4],
        "class_weight": ["balanced"],
    }
    X, y = standardised(*dummies(*data.adult(10000)))
    return Search(X, y, RandomForestClassifier(random_state=1), grid, cv=3, scoring="f1", n_iter=10)


def logistic_133(data: Data) -> Search:
    """Unscaled, like the original. scikit-learn 1.9 warns about `penalty`, and takes it."""
    grid = {"C": [0.01, 0.1, 1, 10, 100], "penalty": ["l1", "l2"], "solver": ["liblinear"]}
    X, y = dummies(*data.diamonds(10000, target="cut"))
    return Search(
        X, (y == "Ideal").astype(int), LogisticRegression(max_iter=1000, random_state=1), grid, cv=5
    )


def logistic_119(data: Data) -> Search:
    """The original sets `multi_class`, which scikit-learn no longer has."""
    last = LogisticRegression(max_iter=1000, random_state=1)
    model = Pipeline(
        [("words", TfidfVectorizer()), ("svd", TruncatedSVD(random_state=1)), ("m", last)]
    )
    grid = {
        "words__max_features": [3000, 5000],
        "words__min_df": [0.001, 0.01],
        "words__max_df": [0.9, 0.95],
        "svd__n_components": [50, 100, 200],
        "m__C": [0.1, 1.0, 10.0],
    }
    return Search(*data.messages(2500), model, grid, cv=5, scoring="accuracy")


def logistic_62(data: Data) -> Search:
    """Unscaled, like the original."""
    return Search(
        *dummies(*data.adult()),
        LogisticRegression(random_state=1),
        {"C": list(np.logspace(-5, 8, 15))},
        cv=5,
    )


def xgboost_19(data: Data) -> Search:
    grid = {
        "n_estimators": [100, 200, 300],
        "max_depth": [3, 5, 7],
        "learning_rate": [0.01, 0.1, 0.2],
        "subsample": [0.6, 0.8, 1.0],
    }
    return Search(
        *data.spam(2500),
        XGBClassifier(eval_metric="logloss", random_state=1),
        grid,
        cv=3,
        scoring="accuracy",
    )


def xgboost_122(data: Data) -> Search:
    grid = {
        "n_estimators": [100, 200, 300, 400, 500],
        "learning_rate": [0.01, 0.05, 0.1, 0.2, 0.3],
        "max_depth": [3, 4, 5, 6, 8, 10],
        "min_child_weight": [1, 3, 5, 7],
        "gamma": [0.0, 0.1, 0.2, 0.3, 0.4],
        "subsample": [0.6, 0.7, 0.8, 0.9, 1.0],
        "colsample_bytree": [0.6, 0.7, 0.8, 0.9, 1.0],
        "reg_alpha": [0, 0.001, 0.005, 0.01, 0.05],
        "reg_lambda": [0, 0.001, 0.005, 0.01, 0.05],
    }
    model = XGBClassifier(eval_metric="logloss", random_state=1, n_jobs=-1)
    return Search(*dummies(*data.bank(3000)), model, grid, cv=5, scoring="accuracy", n_iter=50)


def svm_26(data: Data) -> Search:
    model = Pipeline(
        [("scale", MinMaxScaler()), ("best", SelectKBest()), ("m", SVC(random_state=1))]
    )
    grid = {
        "m__C": [1e3, 1e4, 1e5],
        "m__gamma": [0.0001, 0.001, 0.01, 0.1],
        "m__kernel": ["rbf"],
        "best__k": list(range(1, 8)),
    }
    return Search(*data.spam(1500), model, grid, cv=5)


def svm_88(data: Data) -> Search:
    costs = [1, 10, 100, 1000]
    grid = [
        {"C": costs, "kernel": ["linear"]},
        {"C": costs, "gamma": [0.5, 0.1, 0.001, 0.0001], "kernel": ["rbf"]},
    ]
    return Search(
        *standardised(*data.spam(1500)), SVC(random_state=1), grid, cv=3, scoring="accuracy"
    )


def boosting_48(data: Data) -> Search:
    grid = {"n_estimators": [100, 200], "learning_rate": [0.05, 0.1, 0.2], "max_depth": [3, 5, 7]}
    return Search(
        *dummies(*data.bank(1500)),
        GradientBoostingClassifier(random_state=1),
        grid,
        cv=5,
        scoring="accuracy",
    )


def linear_120(data: Data) -> Search:
    X, y = products(*dummies(*data.diamonds()))
    model = Pipeline(
        [("scale", StandardScaler()), ("m", ElasticNet(tol=1e-9, max_iter=30000, random_state=1))]
    )
    grid = {"m__alpha": [0.06, 0.2], "m__l1_ratio": [0.5, 1.0]}
    return Search(X, y / 1e3, model, grid, cv=3, scoring="neg_mean_squared_error")


def neighbours_18(data: Data) -> Search:
    X, y = data.adult(10000)
    numbers = list(X.select_dtypes("number"))
    words = [name for name in X if name not in numbers]
    prepare = ColumnTransformer(
        [("num", StandardScaler(), numbers), ("cat", OneHotEncoder(handle_unknown="ignore"), words)]
    )
    model = Pipeline([("prepare", prepare), ("m", KNeighborsClassifier())])
    return Search(
        X, y, model, {"m__n_neighbors": [3, 5, 7, 11, 15, 21, 31, 51]}, cv=5, scoring="accuracy"
    )


def tree_33(data: Data) -> Search:
    grid = {
        "max_depth": [4, 6, 8],
        "min_samples_split": [15, 20, 25],
        "min_samples_leaf": [8, 10, 15],
        "max_features": ["sqrt", "log2"],
    }
    return Search(
        *products(*dummies(*data.diamonds())),
        DecisionTreeRegressor(random_state=1),
        grid,
        cv=5,
        scoring="r2",
    )


ALL = [
    forest_126,
    forest_58,
    forest_57,
    forest_8,
    forest_80,
    logistic_133,
    logistic_119,
    logistic_62,
    xgboost_19,
    xgboost_122,
    svm_26,
    svm_88,
    boosting_48,
    linear_120,
    neighbours_18,
    tree_33,
]
