"""Searches on data that is read a partition at a time, and never held whole."""
