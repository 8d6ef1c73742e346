"""Contract cases for the shortcuts of a pipeline's last step."""

from dataclasses import replace
from functools import partial

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import ensemble, linear_model, svm, tree
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import LeaveOneOut, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from support.versions import FROM_1_10
from workers.shortcuts.cases.case import VARIANTS, Case, Data, table

LABELS_ONLY = ("classes", "rare class")


def across(shortcut, classifier, regressor, grid, without=(), declined=(), **options):
    """Cases for both estimators on every variant of the data that they can be fitted to."""
    for estimator in (classifier, regressor):
        for variant in VARIANTS:
            kind = "classifier" if estimator is classifier else "regressor"
            names = {variant, f"{kind}, {variant}"}
            if names & set(without) or (kind == "regressor" and variant in LABELS_ONLY):
                continue
            case = Case(shortcut, f"{kind}, {variant}", estimator, grid, variant, **options)
            yield replace(case, fits=0) if names & set(declined) else case
    one_row = ShuffleSplit(1, train_size=45, test_size=1, random_state=0)
    yield Case(shortcut, "one test row", classifier, grid, cv=one_row, **options)


def settings(shortcut, estimator, grid, data, *each, **options):
    """A case for each of these settings of the estimator."""
    for params in each:
        label = f"{type(estimator).__name__} {list(params)}, {getattr(data, '__name__', data)}"
        changed = type(estimator)(**estimator.get_params(deep=False) | params)
        yield Case(shortcut, label, changed, grid, data, **options)


def many_rows():
    return table("plain", True, rows=10_400, columns=3)


def wide():
    return table("weights", False, columns=70)


def many_columns():
    return table("classes", True, rows=300, columns=40)


def some_weights_zero():
    data = table("weights", True)
    return replace(data, weights=data.weights * (np.arange(len(data.y)) % 7 > 0))


def repeated_rows():
    data = table("classes", True, columns=20)
    return replace(data, X=data.X[np.arange(len(data.y)) % 17])


def nearly_collinear():
    data = table("plain", False, rows=24)
    return replace(data, X=np.column_stack([data.X, data.X[:, 0] + 1e-9 * data.y]) * 1e4)


def timestamps():
    data = table("plain", False, rows=24)
    return Data(data.X + 1e9, data.y)


def some_categories():
    data = table("plain", True)
    return replace(data, X=np.column_stack([10 + 3 * np.round(data.X[:, 0]), data.X[:, 1:]]))


def mixed_frame():
    data = table("frame", False)
    X = data.X.assign(x1=data.X.x1 > 0, x2=(data.X.x2 * 2**40).astype(int), x3=data.X.x3.round())
    return replace(data, X=X)


def categorical_frame():
    data = table("frame", False)
    return replace(data, X=data.X.assign(x0=np.sign(data.X.x0).astype(str).astype("category")))


def sparse_ties():
    data = table("ties", True)
    return replace(data, X=sparse.csr_matrix(data.X * 0.3))


def all_float32():
    data = table("float32", False, columns=20)
    return replace(data, y=data.y.astype(np.float32))


SIZES = {"n_estimators": [5, 1, 3]}
CATEGORIES = {"categorical_features": [0]}


def forests():
    name = "forest size"
    classifier = ensemble.RandomForestClassifier(random_state=0)
    regressor = ensemble.RandomForestRegressor(random_state=0)
    yield from across(name, classifier, regressor, SIZES)
    yield from settings(
        name,
        classifier,
        SIZES,
        "weights",
        {"class_weight": "balanced", "max_samples": 0.7},
        {"class_weight": "balanced_subsample", "warm_start": True},
        {"class_weight": "balanced_subsample", "bootstrap": False},
        {"random_state": np.random.RandomState(1), "ccp_alpha": 0.02},
    )
    extra = ensemble.ExtraTreesRegressor(random_state=0)
    yield from settings(name, extra, SIZES, "missing", {}, {"max_leaf_nodes": 5})
    limits = {"n_estimators": [9, 12], "max_depth": [None, 30, 7, 2], "min_samples_split": [2, 3]}
    yield Case(name, "limits that bind some trees", classifier, limits, "classes", fits=None)
    features = {"n_estimators": [3], "max_features": ["sqrt", "log2", 2, 0.4, None]}
    yield Case(name, "equal numbers of features", classifier, features, fits=2)
    yield Case(name, "invalid size", classifier, {"n_estimators": [0, 2, 4]}, served=2)
    out_of_bag = {"n_estimators": [2, 25], "oob_score": [True]}
    yield Case(name, "too few trees for out-of-bag scores", classifier, out_of_bag, served=1)
    if FROM_1_10:
        yield from settings(name, classifier, SIZES, some_categories, CATEGORIES, fits=0)
    scaled = make_pipeline(StandardScaler(), classifier)
    yield Case(name, "pipeline", scaled, {"randomforestclassifier__n_estimators": [2, 4]})


def trees():
    name = "tree limits"
    classifier = tree.DecisionTreeClassifier(random_state=0)
    regressor = tree.DecisionTreeRegressor(random_state=0)
    yield from across(name, classifier, regressor, {"max_depth": [None, 40, 2]}, fits=2)
    grid = {"max_depth": [2, 4, 5, 6, 7, None], "min_samples_split": [2, 3, 5, 0.2]}
    each = ({"max_features": 2}, {"max_leaf_nodes": 6}, {"min_samples_leaf": 2, "ccp_alpha": 0.01})
    yield from settings(name, classifier, grid, "ties", *each, fits=None)
    extra = tree.ExtraTreeRegressor(random_state=0)
    yield from settings(name, extra, grid, "ties", {"min_impurity_decrease": 0.03}, fits=None)
    weights = {"class_weight": {"yes": 3, "no": 1}}
    yield from settings(name, classifier, {"max_depth": [30, 40]}, "frame", weights)
    if FROM_1_10:
        yield from settings(name, regressor, grid, some_categories, CATEGORIES, fits=0)
    grid = {"max_features": ["sqrt", 2, None], "min_samples_leaf": [1, 3], "max_depth": [30, 40]}
    yield Case(name, "equal numbers of features", regressor, grid, fits=4)
    criteria = {"criterion": ["poisson", "squared_error"]}
    yield Case(name, "negative target for Poisson", regressor, criteria, served=1)


def ranked_trees():
    limits = {"max_depth": [None, 30, 7, 2], "min_samples_split": [2, 3]}
    sizes = limits | {"n_estimators": [9, 12]}
    forest = ensemble.RandomForestClassifier(random_state=0)
    for data in ("sparse", "frame", "rare class", "weights"):
        yield Case("forest size", f"ranked, {data}", forest, sizes, data, fits=None, ranked=True)
    extra = ensemble.ExtraTreesClassifier(criterion="entropy", random_state=0)
    yield Case("forest size", "ranked, extra trees", extra, SIZES, "ties", ranked=True)
    single = tree.DecisionTreeClassifier(max_features=2, random_state=np.random.RandomState(0))
    yield Case("tree limits", "ranked", single, limits, "ties", fits=None, ranked=True)


def gradient_boosting():
    name = "gradient boosting size"
    classifier = ensemble.GradientBoostingClassifier(random_state=0, subsample=0.8)
    regressor = ensemble.GradientBoostingRegressor(random_state=0, max_features=2)
    yield from across(name, classifier, regressor, SIZES, without=["outputs", "missing"])
    whole = ensemble.GradientBoostingClassifier(random_state=0, min_weight_fraction_leaf=0.05)
    for data in ("plain", "classes", "weights", "sparse"):
        yield Case(name, f"every row, alone, {data}", whole, {"n_estimators": [4]}, data)
    yield from settings(name, regressor, SIZES, "plain", {"subsample": 1.0, "loss": "huber"})
    stopping = {"n_iter_no_change": 1, "learning_rate": 0.9}
    yield from settings(name, regressor, {"n_estimators": [1, 20, 30]}, "plain", stopping)
    grid = {"n_estimators": [2, 4], "max_depth": [1, 20, None], "min_samples_leaf": [5]}
    yield Case("gradient boosting depth", "reached and not", classifier, grid, served=4)


def histogram_boosting():
    name, grid = "histogram boosting size", {"max_iter": [4, 1, 2]}
    options = {"random_state": 0, "min_samples_leaf": 5, "max_features": 0.7}
    classifier = ensemble.HistGradientBoostingClassifier(**options)
    regressor = ensemble.HistGradientBoostingRegressor(**options)
    yield from across(name, classifier, regressor, grid, without=["outputs", "sparse"])
    stopping = {"max_iter": [2, 30, 40], "learning_rate": [1.0], "n_iter_no_change": [1]}
    cv = ShuffleSplit(1, test_size=200, random_state=0)
    yield Case(name, "stops early above 10,000 rows", classifier, stopping, many_rows, cv=cv)
    own_scorer = {"early_stopping": True, "scoring": lambda model, X, y: model.score(X, y)}
    yield from settings(name, regressor, grid, "plain", own_scorer)
    grid = {"max_iter": [2, 4], "max_depth": [1, 20, None]}
    yield Case("histogram boosting depth", "reached and not", classifier, grid, served=4)


def adaboost():
    name = "AdaBoost size"
    classifier = ensemble.AdaBoostClassifier(random_state=0)
    regressor = ensemble.AdaBoostRegressor(random_state=0)
    yield from across(name, classifier, regressor, SIZES, without=["outputs", "missing"])
    perfect = {"estimator": tree.DecisionTreeClassifier()}
    yield from settings(name, classifier, SIZES, "plain", perfect)


def xgboost():
    name, options = "XGBoost size", {"n_jobs": 1, "subsample": 0.8, "colsample_bynode": 0.7}
    classifier, regressor = XGBClassifier(**options), XGBRegressor(**options)
    yield from across(name, classifier, regressor, SIZES, without=["classifier, frame"])
    yield from settings(name, regressor, SIZES, "plain", {"num_parallel_tree": 2})
    bins = {"max_bin": [4, 64], "missing": [np.nan, 0], "learning_rate": [0.1, 1]}
    small = XGBRegressor(n_estimators=3, **options)
    yield Case(name, "matrices kept by their settings", small, bins, mixed_frame, fits=8)
    by_name = {"monotone_constraints": {"x0": -1}}
    yield from settings(name, regressor, SIZES, mixed_frame, by_name)
    yield from settings(name, regressor, SIZES, categorical_frame, {"enable_categorical": True})
    yield Case(name, "default size", regressor, {"n_estimators": [None, 2]})
    # From XGBoost 3.3 on, the tree booster itself drops trees.
    each = ({"booster": "dart", "rate_drop": 0.5}, {"rate_drop": 0.5}, {"one_drop": 1})
    yield from settings(name, regressor, SIZES, "plain", *each, fits=0)
    yield Case(name, "invalid sizes", regressor, {"n_estimators": [0, 2, 3, 2.5]}, served=2)
    grid = {"n_estimators": [2, 4], "max_depth": [1, 20, 30]}
    yield Case("XGBoost depth", "reached and not", classifier, grid, served=4)


def lightgbm():
    name = "LightGBM size"
    options = {"n_jobs": 1, "verbose": -1, "min_child_samples": 5, "colsample_bytree": 0.7}
    classifier, regressor = LGBMClassifier(**options), LGBMRegressor(**options)
    yield from across(name, classifier, regressor, SIZES, without=["outputs"])
    each = ({"subsample": 0.7, "subsample_freq": 2}, {"min_child_samples": 80})
    yield from settings(name, regressor, SIZES, "plain", *each)
    each = ({"boosting_type": "dart"}, {"num_iterations": 2})
    yield from settings(name, regressor, SIZES, "plain", *each, fits=0)
    dropping = {"subsample": 0.5, "subsample_freq": 1, "reg_alpha": 3, "min_child_samples": 3}
    for estimator, data in ((classifier, "plain"), (classifier, "classes"), (regressor, "plain")):
        yield from settings(name, estimator, {"n_estimators": [10, 25, 60]}, data, dropping)
    yield Case(name, "invalid sizes", regressor, {"n_estimators": [0, -1, 2, 3]}, served=2)
    grid = {"n_estimators": [2, 4], "max_depth": [1, 20, -1]}
    yield Case("LightGBM depth", "reached and not", classifier, grid, served=4)


def neighbours():
    name = "neighbours"
    grid = {"n_neighbors": [1, 2, 4, 10], "weights": ["uniform", "distance"]}
    classifier, regressor = KNeighborsClassifier(), KNeighborsRegressor()
    without, declined = ["weights", "missing"], ["classifier, outputs"]
    yield from across(name, classifier, regressor, grid, without, declined)
    each = ({"algorithm": "brute"}, {"algorithm": "brute", "p": 1}, {"metric": "cosine"})
    yield from settings(name, classifier, grid, "ties", *each)
    yield from settings(name, regressor, grid, "ties", each[0])
    yield from settings(name, regressor, grid, all_float32, {}, {"metric": "cosine"})
    yield from settings(name, classifier, grid, sparse_ties, {}, {"p": 1}, {"metric": "cosine"})
    yield Case(name, "repeated rows", classifier, grid, repeated_rows)
    yield Case(name, "leaf sizes", classifier, grid | {"leaf_size": [2, 30]}, "ties")
    large = {"n_neighbors": [3, 5, 30, 45, 46]}
    yield Case(name, "half the rows and more", classifier, large, "ties", fits=2, served=4)


def kernels():
    name, grid = "kernel", {"C": [0.1, 1, 100]}
    without = ["outputs", "missing"]
    yield from across(name, svm.SVC(), svm.SVR(), grid, without, declined=["sparse"])
    each = ({"kernel": "linear"}, {"kernel": "poly", "coef0": 1, "degree": 5}, {"gamma": "auto"})
    yield from settings(name, svm.SVR(), grid, "plain", *each)
    each = ({"probability": True, "random_state": 0}, {"break_ties": True})
    yield from settings(name, svm.SVC(class_weight="balanced"), grid, "classes", *each)
    yield Case(name, "gammas", svm.SVC(), grid | {"gamma": [0.01, 1]}, many_columns, fits=2)
    yield Case(name, "zero weights", svm.SVC(), grid, some_weights_zero, fits=0)
    yield Case(name, "infeasible nu", svm.NuSVC(), {"nu": [0.2, 1.0, 0.4]}, served=2)
    yield Case(name, "nu and C", svm.NuSVR(), grid | {"nu": [0.2, 0.6]})


def ridge():
    name, grid = "ridge penalty", {"alpha": [1e-3, 1, 100]}
    classifier, regressor = linear_model.RidgeClassifier(), linear_model.Ridge()
    declined = ["sparse", "classifier, outputs"]
    yield from across(name, classifier, regressor, grid, ["missing"], declined)
    yield from settings(name, regressor, grid, wide, {}, {"fit_intercept": False})
    yield from settings(name, classifier, grid, "weights", {"class_weight": "balanced"})
    yield from settings(name, regressor, grid, "plain", {"solver": "lsqr"}, fits=0)
    in_place = linear_model.Ridge(copy_X=False)
    yield Case(name, "in place", in_place, grid, fits=0, train_scores=False)
    yield Case(name, "ill-conditioned", regressor, grid, nearly_collinear)
    yield Case(name, "negative alpha", regressor, {"alpha": [-1, 0, 1, 2]}, served=3)

    name = "ridge leave-one-out"
    options = {"cv": LeaveOneOut(), "scoring": "neg_mean_squared_error", "train_scores": False}
    for variant in ("plain", "frame", "outputs", "float32", "weights"):
        data, fits = partial(table, variant, False, 24), int(variant not in ("float32", "weights"))
        yield Case(name, variant, regressor, grid, data, fits=fits, **options)
    origin = linear_model.Ridge(fit_intercept=False)
    yield Case(name, "no intercept", origin, grid, partial(table, "plain", False, 24), **options)
    for data in (nearly_collinear, timestamps):
        yield Case(name, data.__name__, regressor, grid, data, fits=0, **options)


def limits_and_unused():
    name, grid = "iteration limit", {"max_iter": [2, 5000, 9000]}
    logistic = linear_model.LogisticRegression(random_state=0)
    each = [{"solver": solver} for solver in ("lbfgs", "liblinear", "saga", "newton-cg")]
    yield from settings(name, logistic, grid, "weights", *each, served=2)
    yield Case(name, "default solver", logistic, grid, served=2)
    each = [{"solver": "newton-cholesky"}]
    if FROM_1_10:
        each += [{"solver": "newton-cd"}, {"solver": "newton-cd-gram"}, {"l1_ratio": 0.5}]
    yield from settings(name, logistic, grid, "plain", *each, fits=0)
    for estimator in (
        linear_model.Lasso(alpha=0.01),
        linear_model.ElasticNet(alpha=0.01),
        linear_model.SGDClassifier(random_state=0),
        linear_model.SGDRegressor(random_state=0),
        svm.LinearSVC(random_state=0),
        svm.LinearSVR(random_state=0),
        MLPClassifier((4,), random_state=0, tol=0.01),
    ):
        yield Case(name, type(estimator).__name__, estimator, grid, served=2)
    grid = {"max_iter": [3, 9000, -1], "C": [0.1, 1, 10]}
    yield Case(name, "around the kernel", svm.SVC(), grid, "classes", served=6)

    name = "unused parameters"
    grid = {"kernel": ["linear", "rbf"], "gamma": [0.1, 1], "degree": [2, 3], "C": [0.1, 1, 10]}
    yield Case(name, "around the kernel", svm.SVC(), grid, "frame", fits=3)
    grid = {"kernel": ["linear"], "gamma": [-1, 0.1, 1]}
    yield Case(name, "invalid gamma", KernelRidge(), grid, served=2)
    network = MLPClassifier((4,), random_state=0, max_iter=15)
    grid = {"solver": ["adam", "lbfgs", "sgd"], "learning_rate": ["constant", "invscaling"]}
    yield Case(name, "learning rate schedule", network, grid, fits=2, served=4)
    forest = ensemble.RandomForestClassifier(random_state=0)
    grid = {"criterion": ["gini", "entropy", "log_loss"], "n_estimators": [2, 3]}
    yield Case(name, "two names for entropy", forest, grid, "classes", served=4)
    if not FROM_1_10:
        grid = {"penalty": [None, "l2"], "C": [0.1, 1, 10]}
        yield Case(name, "C without a penalty", logistic, grid, served=3)
    grid = {"metric": ["manhattan", "minkowski"], "p": [1, 2]}
    yield Case(name, "p of a named metric", KNeighborsClassifier(), grid, "ties", served=2)


FAMILIES = (
    forests,
    trees,
    ranked_trees,
    gradient_boosting,
    histogram_boosting,
    adaboost,
    xgboost,
    lightgbm,
    neighbours,
    kernels,
    ridge,
    limits_and_unused,
)
CASES = [case for family in FAMILIES for case in family()]
