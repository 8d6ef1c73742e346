"""Cross-validated hyperparameter search on Dask."""
