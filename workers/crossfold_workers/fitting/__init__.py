"""Fits the pairs of a batch, and each step that they share only once."""
