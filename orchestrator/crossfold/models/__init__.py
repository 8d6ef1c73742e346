"""A spec and its data as candidates and metrics."""
