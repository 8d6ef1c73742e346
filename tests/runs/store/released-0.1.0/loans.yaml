data: {path: table.csv, target: late, id: id}
cv: {kind: stratified-kfold, n_splits: 2}
models:
  boosting:
    steps:
      thin: thinning:EveryOther
      model:
        estimator: XGBClassifier
        params: {n_estimators: 6, early_stopping_rounds: 3, n_jobs: 1}
        grid: {max_depth: [1, 2]}
