"""The searches of `run.py`. Each is a function of the data folder, and returns a `Search`."""

from searches import public, unshared

HEADLINE = {define.__name__: define for define in public.ALL}
"""The searches that the geometric means cover."""
UNSHARED = {define.__name__: define for define in unshared.ALL}
SEARCHES = HEADLINE | UNSHARED
