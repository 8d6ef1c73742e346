"""Drop-in replacements for scikit-learn's searches and cross-validation functions."""
