"""scikit-learn's grid search, with one import changed."""

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from crossfold import GridSearchCV

X, y = load_digits(return_X_y=True)
grid = {"n_estimators": [50, 100, 200], "max_depth": [10, 20, None]}
search = GridSearchCV(RandomForestClassifier(random_state=0), grid).fit(X, y)
print(search.best_params_, round(search.best_score_, 4), search.savings())
