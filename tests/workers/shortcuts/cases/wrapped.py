"""Contract cases for models inside wrappers."""

from sklearn import ensemble, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from crossfold_workers.wrappers import EncodedLabels
from workers.shortcuts.cases.case import Case

NAME = "wrapped models"
FOREST = ensemble.RandomForestClassifier(random_state=0)
BOOSTER = ensemble.GradientBoostingRegressor(random_state=0)
SIZES = {"estimator__n_estimators": [2, 4]}


def of_one_member():
    outputs = MultiOutputClassifier(FOREST)
    yield Case(NAME, "several labels", outputs, SIZES, "outputs", scoring="f1_macro", ranked=True)
    yield Case(NAME, "several targets", MultiOutputRegressor(BOOSTER), SIZES, "outputs")
    yield Case(NAME, "one against the rest", OneVsRestClassifier(FOREST), SIZES, "sparse")
    costs = {"estimator__C": [0.1, 1, 10]}
    yield Case(NAME, "kernels", OneVsRestClassifier(svm.SVC(), n_jobs=1), costs, "rare class")
    logistic = OneVsRestClassifier(LogisticRegression())
    yield Case(NAME, "nothing to share", logistic, costs, "classes", fits=3)
    scaled = TransformedTargetRegressor(Ridge(), transformer=StandardScaler())
    yield Case(NAME, "scaled target", scaled, {"regressor__alpha": [0.1, 1, 10]}, "weights")
    calibrated, grid = CalibratedClassifierCV(FOREST, cv=2), {"method": ["sigmoid", "isotonic"]}
    for data in ("frame", "weights"):
        yield Case(NAME, f"calibrated, {data}", calibrated, SIZES | grid, data)
    grid = {"threshold": [0.3, 0.6], "estimator__n_estimators": [0, 2, 4]}
    yield Case(NAME, "thresholds, invalid size", FixedThresholdClassifier(FOREST), grid, served=4)
    encoded = EncodedLabels(XGBClassifier(n_jobs=1, subsample=0.8))
    for data in ("frame", "weights", "rare class"):
        grid = SIZES | {"estimator__max_depth": [1, 2]}
        yield Case(NAME, f"any labels, {data}", encoded, grid, data, fits=None)


def of_several_members():
    members = [("forest", FOREST), ("near", KNeighborsClassifier()), ("bayes", GaussianNB())]
    grid = {"forest__n_estimators": [2, 4], "near__n_neighbors": [3, 5]}
    voting = ensemble.VotingClassifier(members, voting="soft")
    yield Case(NAME, "voting", voting, grid | {"weights": [None, [3, 1, 1]]}, "frame")
    yield Case(NAME, "stacking", ensemble.StackingClassifier(members, cv=2), grid, "classes")
    members, grid = [("trees", BOOSTER), ("ridge", Ridge())], {"trees__n_estimators": [2, 4]}
    dropping = grid | {"ridge": [Ridge(), "drop"]}
    yield Case(NAME, "dropped member", ensemble.VotingRegressor(members), dropping, fits=None)
    stacking = ensemble.StackingRegressor(members, cv=2)
    yield Case(NAME, "stacking with weights", stacking, grid, "weights")


CASES = [*of_one_member(), *of_several_members()]
