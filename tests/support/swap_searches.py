"""A pytest plugin that puts crossfold's searches in the place of scikit-learn's."""

from sklearn import model_selection

from crossfold import GridSearchCV, RandomizedSearchCV

model_selection.GridSearchCV = GridSearchCV
model_selection.RandomizedSearchCV = RandomizedSearchCV
