"""Turns proposed (candidate, fold) pairs into tasks, and tasks into outcomes."""
