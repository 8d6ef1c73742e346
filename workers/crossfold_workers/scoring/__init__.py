"""Scores a fitted model on a fold, and keeps its predictions."""
