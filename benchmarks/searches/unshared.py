"""Forests and trees for classes, where no candidate can be read off another's fit.

They are sized so that scikit-learn needs about a minute on two cores.
"""

from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from searches.data import Data, dummies
from searches.definition import Search


def unshared_forests(data: Data) -> Search:
    grid = {
        "criterion": ["gini", "entropy"],
        "max_features": list(range(3, 20)),
        "min_samples_leaf": list(range(1, 9)),
    }
    model = RandomForestClassifier(200, random_state=1)
    return Search(*data.spam(), model, grid, cv=5, n_iter=13)


def unshared_trees(data: Data) -> Search:
    grid = {
        "criterion": ["gini", "entropy"],
        "max_features": list(range(30, 90)),
        "min_samples_leaf": list(range(1, 21)),
    }
    model = DecisionTreeClassifier(random_state=1)
    return Search(*dummies(*data.adult()), model, grid, cv=5, n_iter=140)


def one_forest(data: Data) -> Search:
    model = RandomForestClassifier(270, random_state=1)
    return Search(*dummies(*data.diamonds(target="cut")), model, None, cv=5)


ALL = [unshared_forests, unshared_trees, one_forest]
