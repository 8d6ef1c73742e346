"""One tool on one wide search, as a user's script: `python adaptive_script.py TOOL SEARCH SEED`.

Prints the winner's parameters and, for an exhaustive tool, every candidate's fold scores.
"""

import json
import sys
from tempfile import mkdtemp
from typing import Any

from adaptive_cases import CASES, FOLDS, TARGET
from script import searches_of

DATA = "data.parquet"
TRIALS = 30


def read() -> Any:
    import pandas as pd

    table = pd.read_parquet(DATA)
    return table.drop(columns=TARGET), table[TARGET]


def splitter(name: str, seed: int) -> Any:
    from sklearn.model_selection import KFold, StratifiedKFold

    kind = StratifiedKFold if CASES[name].stratified else KFold
    return kind(FOLDS, shuffle=True, random_state=seed)


def fitted(search_class: Any, name: str, seed: int, **options: Any) -> Any:
    case, estimator = CASES[name], CASES[name].estimator()
    search = search_class(
        estimator, case.grid, cv=splitter(name, seed), scoring=case.scoring, **options
    )
    return search.fit(*read())


def exhaustive(tool: str, name: str, seed: int) -> dict[str, Any]:
    with searches_of(tool) as (module, options):
        search = fitted(module.GridSearchCV, name, seed, **options)
    results = search.cv_results_
    scores = zip(*(results[f"split{fold}_test_score"] for fold in range(FOLDS)), strict=True)
    return {"best": search.best_params_, "grid": list(zip(results["params"], scores, strict=True))}


def race(name: str, seed: int) -> Any:
    from crossfold import RacingSearchCV

    return fitted(RacingSearchCV, name, seed).best_params_


def from_spec(name: str, seed: int, search: dict[str, Any]) -> Any:
    import crossfold

    case = CASES[name]
    spec = {
        "data": {"path": DATA, "target": TARGET},
        "cv": {"kind": "stratified-kfold" if case.stratified else "kfold", "n_splits": FOLDS},
        "scoring": case.scoring,
        "seed": seed,
        "search": search,
        "models": {name: {"estimator": f"adaptive_cases:{name}", "grid": case.grid}},
    }
    return crossfold.run(spec, out=mkdtemp(dir=".")).summary["best"]["params"]


def scikit_learn_halving(name: str, seed: int) -> Any:
    from sklearn.experimental import enable_halving_search_cv  # noqa: F401
    from sklearn.model_selection import HalvingGridSearchCV

    return fitted(HalvingGridSearchCV, name, seed, n_jobs=-1, random_state=seed).best_params_


def optuna_wilcoxon(name: str, seed: int) -> Any:
    """Trials run side by side on threads, one for each core, and report fold by fold."""
    import numpy as np
    import optuna
    from joblib import cpu_count
    from sklearn.base import clone
    from sklearn.metrics import get_scorer
    from threadpoolctl import threadpool_limits

    case, estimator = CASES[name], CASES[name].estimator()
    X, y = read()
    folds, scorer = list(splitter(name, seed).split(X, y)), get_scorer(case.scoring)

    def pick(trial: Any, key: str, values: Any) -> Any:
        if all(isinstance(value, int | float) for value in values):
            return values[trial.suggest_int(key, 0, len(values) - 1)]
        return trial.suggest_categorical(key, values)

    def objective(trial: Any) -> float:
        params = {key: pick(trial, key, values) for key, values in case.grid.items()}
        trial.set_user_attr("params", params)
        scores = []
        for fold in np.random.default_rng([seed, trial.number]).permutation(FOLDS).tolist():
            train, test = folds[fold]
            with threadpool_limits(1, "openmp"):
                model = clone(estimator).set_params(**params).fit(X.iloc[train], y.iloc[train])
                scores.append(scorer(model, X.iloc[test], y.iloc[test]))
            trial.report(scores[-1], fold)
            if trial.should_prune():
                raise optuna.TrialPruned
        return float(np.mean(scores))

    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=optuna.pruners.WilcoxonPruner(),
    )
    study.optimize(objective, n_trials=TRIALS, n_jobs=cpu_count())
    best = study.best_trial.user_attrs["params"]
    clone(estimator).set_params(**best).fit(X, y)
    return best


ADAPTIVE = {
    "race": race,
    "halving": lambda name, seed: from_spec(name, seed, {"kind": "halving"}),
    "tpe": lambda name, seed: from_spec(name, seed, {"kind": "tpe", "n_iter": TRIALS}),
    "scikit-learn-halving": scikit_learn_halving,
    "optuna": optuna_wilcoxon,
}


def main(tool: str, name: str, seed: int) -> None:
    if tool in ADAPTIVE:
        found = {"best": ADAPTIVE[tool](name, seed)}
    else:
        found = exhaustive(tool, name, seed)
    print(json.dumps(found, default=float))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
