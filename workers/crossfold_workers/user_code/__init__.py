"""Hashes and pickles objects along with the user's own code, alike in every process."""
