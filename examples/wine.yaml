# Two model families on scikit-learn's bundled wine data.
data: {path: "sklearn:wine"}
test: {size: 0.2}
scoring: [accuracy, f1_macro]
models:
  forest:
    estimator: sklearn.ensemble.RandomForestClassifier
    grid: {n_estimators: [50, 100, 200], max_depth: [3, null]}
  svm:
    steps:
      scale: {estimator: sklearn.preprocessing.StandardScaler}
      model:
        estimator: sklearn.svm.SVC
        grid: {C: {log: [0.1, 100], n: 4}}
