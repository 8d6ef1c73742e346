"""The summary of a run, from its outcomes. Nothing here unpickles or imports a run's code."""
