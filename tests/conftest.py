import os

# A shortcut that raises where the plain fit works fails the search, in subprocesses too.
os.environ["CROSSFOLD_STRICT_SHORTCUTS"] = "1"
