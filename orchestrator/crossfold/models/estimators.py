"""Finds an estimator by its short name or import path, and makes it with checked parameters."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from inspect import Parameter, signature
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from crossfold.errors import InputError, suggest
from crossfold.imports import Key, import_object

# These are found without importing all of scikit-learn.
_COMMON = {
    "sklearn.compose": "ColumnTransformer TransformedTargetRegressor",
    "sklearn.decomposition": "PCA TruncatedSVD",
    "sklearn.dummy": "DummyClassifier DummyRegressor",
    "sklearn.ensemble": (
        "AdaBoostClassifier AdaBoostRegressor BaggingClassifier BaggingRegressor "
        "ExtraTreesClassifier ExtraTreesRegressor GradientBoostingClassifier "
        "GradientBoostingRegressor HistGradientBoostingClassifier HistGradientBoostingRegressor "
        "RandomForestClassifier RandomForestRegressor"
    ),
    "sklearn.feature_extraction.text": "CountVectorizer TfidfTransformer TfidfVectorizer",
    "sklearn.feature_selection": "SelectKBest SelectPercentile VarianceThreshold",
    "sklearn.impute": "KNNImputer SimpleImputer",
    "sklearn.linear_model": (
        "ElasticNet Lasso LinearRegression LogisticRegression Ridge RidgeClassifier "
        "SGDClassifier SGDRegressor"
    ),
    "sklearn.naive_bayes": "ComplementNB GaussianNB MultinomialNB",
    "sklearn.neighbors": "KNeighborsClassifier KNeighborsRegressor",
    "sklearn.neural_network": "MLPClassifier MLPRegressor",
    "sklearn.preprocessing": (
        "MaxAbsScaler MinMaxScaler OneHotEncoder OrdinalEncoder PolynomialFeatures "
        "RobustScaler StandardScaler"
    ),
    "sklearn.svm": "LinearSVC LinearSVR SVC SVR",
    "sklearn.tree": "DecisionTreeClassifier DecisionTreeRegressor",
    "imblearn.over_sampling": "ADASYN RandomOverSampler SMOTE SMOTENC",
    "imblearn.under_sampling": "RandomUnderSampler",
    "lightgbm": "LGBMClassifier LGBMRegressor",
    "skrub": "TableVectorizer",
    "xgboost": "XGBClassifier XGBRegressor",
}
_PATHS = {name: f"{module}.{name}" for module, names in _COMMON.items() for name in names.split()}
SHORT_NAMES = _PATHS.keys()
_LIBRARIES = tuple({module.partition(".")[0] + "." for module in _COMMON})


def is_library_name(text: str) -> bool:
    return text in _PATHS or text.startswith(_LIBRARIES)


def find_object(name: str, key: Key, also_valid: Iterable[str] = ()) -> Any:
    if "." in name or ":" in name or name in _PATHS:
        return import_object(_PATHS.get(name, name), key)
    from sklearn.utils.discovery import all_estimators, all_functions

    found = dict(all_estimators())
    if name not in found:
        found |= all_functions() if name.islower() else {}
    if name in found:
        return found[name]
    hint = suggest(name, [*also_valid, *_PATHS, *found])
    if classes := _COMMON.get(name.lower()):
        hint = f"Name one of that library's classes: {' or '.join(classes.split())}."
    raise InputError(f"Unknown name {name!r}.", key, fix=f"{hint} Write your own as module:object.")


def construct(maker: Any, params: Mapping[str, Any], keys: Mapping[str, Key], key: Key) -> Any:
    """Makes an estimator. `keys` locates each parameter in the spec, and `key` the estimator."""
    if not callable(maker):
        return configure(clone(maker, safe=False), params, keys)
    accepted = arguments_of(maker)
    is_class = isinstance(maker, type)
    takes_any = _takes_any(maker) and not (is_class and hasattr(maker, "set_params"))
    given = {n: v for n, v in params.items() if n in accepted or (takes_any and "__" not in n)}
    rest = {name: value for name, value in params.items() if name not in given}
    if is_class and not _takes_any(maker):
        for name in rest:
            _check_among(name.partition("__")[0], accepted, maker.__name__, keys[name])
    given = {n: like(accepted[n].default, v) if n in accepted else v for n, v in given.items()}
    try:
        made = maker(**given)
    except Exception as error:
        name = getattr(maker, "__name__", maker)
        raise InputError(f"Making {name} raised {type(error).__name__}: {error}", key) from error
    return configure(clone(made, safe=False), rest, keys)


def configure(estimator: Any, params: Mapping[str, Any], keys: Mapping[str, Key]) -> Any:
    # Outer names first: a step may be replaced, and then given parameters.
    for name in sorted(params, key=lambda name: name.count("__")):
        current = current_value(estimator, name, keys[name])
        estimator.set_params(**{name: like(current, params[name])})
    return estimator


def current_value(estimator: Any, name: str, key: Key) -> Any:
    """The value of a parameter at any depth. Refuses a name that the estimator lacks."""
    params = parameters_of(estimator)
    if name in params:
        return params[name]
    head, _, rest = name.partition("__")
    if rest and head in params:
        return current_value(params[head], rest, key)
    owner = estimator if isinstance(estimator, str) else type(estimator).__name__
    if isinstance(estimator, Pipeline):
        if rest:
            hint = suggest(head, estimator.named_steps)
            raise InputError(f"The pipeline has no step {head!r}.", key, fix=hint)
        if nested := [full for full in params if full.endswith(f"__{name}")]:
            raise InputError(
                f"{name!r} needs its step's name.", key, fix=f"Did you mean {nested[-1]!r}?"
            )
    # XGBoost and LightGBM take more names than they list, and so ignore a misspelt one.
    is_open = params and not rest and _takes_any(type(estimator))
    if not is_open or get_close_matches(name, params, n=1, cutoff=0.85):
        _check_among(name, params, owner, key)
    return None


def _check_among(name: str, valid: Collection[str], owner: str, key: Key) -> None:
    if name not in valid:
        hint = suggest(name, valid) if valid else ""
        raise InputError(f"{owner} has no parameter {name!r}.", key, fix=hint)


def like(default: Any, value: Any) -> Any:
    """`value`, as a tuple if it is a list and `default` is a tuple, since YAML has none."""
    return tuple(value) if isinstance(default, tuple) and isinstance(value, list) else value


def parameters_of(estimator: Any) -> dict[str, Any]:
    has_params = hasattr(estimator, "get_params") and not isinstance(estimator, type)
    return estimator.get_params(deep=True) if has_params else {}


def arguments_of(maker: Any) -> dict[str, Parameter]:
    variadic = (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL)
    return {p.name: p for p in _signature(maker) if p.kind not in variadic}


def _takes_any(maker: Any) -> bool:
    return any(p.kind is Parameter.VAR_KEYWORD for p in _signature(maker))


def _signature(maker: Any) -> list[Parameter]:
    try:
        return list(signature(maker).parameters.values())
    except (TypeError, ValueError):
        return []


def set_seeds(estimator: Any, seed: int) -> None:
    """Gives `seed` to everything inside that has a random_state of None."""
    for part in [estimator, *parameters_of(estimator).values()]:
        if not isinstance(part, type) and getattr(part, "random_state", seed) is None:
            if "random_state" in parameters_of(part):
                part.set_params(random_state=seed)
            elif not hasattr(part, "get_params"):
                part.random_state = seed


def library_of(estimator: Any) -> str:
    return type(estimator).__module__.partition(".")[0]
