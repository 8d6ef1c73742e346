"""Reads a file into features, a target and the columns that steer the folds."""
