"""Content hashes: what makes two fits the same fit, in this process or next week."""
