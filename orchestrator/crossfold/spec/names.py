"""Short names: a class of scikit-learn or of an extra may be named without its module."""

from collections.abc import Iterable
from typing import Any

from crossfold.errors import InputError, suggest
from crossfold.spec.imports import Key, import_object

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
