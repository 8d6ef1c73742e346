"""Chooses which pairs to compute, has them computed, and says what their scores show."""
