"""A pytest plugin that puts crossfold's validation functions in the place of scikit-learn's.

It keeps only the tests that name one of them, or call a helper that does.
"""

import inspect
from functools import partial, update_wrapper

from sklearn import model_selection

import crossfold

NAMES = {"cross_validate", "cross_val_score", "cross_val_predict"}

for name in NAMES:
    # In this process, as scikit-learn's are by default. Some of its tests ask for more jobs.
    ours = getattr(crossfold, name)
    setattr(model_selection, name, update_wrapper(partial(ours, n_jobs=1), ours))


def _uses_them(function):
    names = set(function.__code__.co_names)
    helpers = (function.__globals__.get(name) for name in names if name.startswith("check_"))
    return bool(names & NAMES) or any(_uses_them(h) for h in helpers if hasattr(h, "__code__"))


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if _is_wanted(item)]


def _is_wanted(item):
    given = getattr(item, "callspec", None)
    as_parameter = given and any(isinstance(value, partial) for value in given.params.values())
    return as_parameter or _uses_them(inspect.unwrap(item.function))
