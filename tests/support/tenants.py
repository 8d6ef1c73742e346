"""An estimator that notes when it was fitting, and on how many threads."""

import os
import time
from pathlib import Path

from support.probes import Probe


class Tenant(Probe):
    def __init__(self, value=1, diary=None, name=None):
        super().__init__(value)
        self.diary = diary
        self.name = name

    def fit(self, X, y):
        self._note("+")
        time.sleep(0.05)
        self._note("-")
        return super().fit(X, y)

    def _note(self, sign):
        with Path(self.diary).open("a") as file:
            file.write(f"{self.name} {sign}{os.environ['OMP_NUM_THREADS']}\n")


def moments(diary):
    """After each start and end of a fit: the name and threads of those that were running."""
    running = []
    for name, change in map(str.split, Path(diary).read_text().splitlines()):
        (running.append if change[0] == "+" else running.remove)((name, int(change[1:])))
        yield list(running)
