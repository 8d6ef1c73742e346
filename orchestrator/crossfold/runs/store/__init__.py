"""Run folders, and the SQLite store in each that keeps every finished pair."""
