from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from crossfold import GridSearchCV

X, y = make_classification(60, 5, random_state=0)
tree = DecisionTreeClassifier(random_state=0)
search = GridSearchCV(tree, {"max_depth": [1, 3]}, cv=2, n_jobs=1, out="searches").fit(X, y)
