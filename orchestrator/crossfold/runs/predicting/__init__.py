"""Saves the winner of a run, and predicts with it."""
