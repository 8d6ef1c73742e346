"""How rows are split into folds and a final test set, and what can go wrong with that."""
