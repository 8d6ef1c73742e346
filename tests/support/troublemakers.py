"""Estimators for trying the processes and clusters that run them."""

import ctypes
import os
import time
from pathlib import Path

import joblib
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_info

from crossfold_workers.untimed import untimed
from support.probes import Probe, fits_in

_leaked = []


class Gated(Probe):
    """While the file `gate` holds a number, fits stall once that many are in the log."""

    def __init__(self, value=1, log=None, gate=None):
        # Slow enough to be spread over several tasks.
        super().__init__(value, log, seconds=0.02)
        self.gate = gate

    def fit(self, X, y):
        while (allowed := self._allowed()) is not None and len(fits_in(self.log)) >= allowed:
            Path(f"{self.gate}-{os.getpid()}").touch()
            time.sleep(0.02)
        return super().fit(X, y)

    def _allowed(self):
        try:
            return int(Path(self.gate).read_text() or 0)
        except FileNotFoundError:
            return None


class Leaky(Probe):
    def fit(self, X, y):
        _leaked.append(np.ones(200 * 2**20, np.uint8))
        time.sleep(0.05)
        return super().fit(X, y)


class HoldsTheGil(Probe):
    def fit(self, X, y):
        ctypes.PyDLL(None).sleep(self.value)
        return super().fit(X, y)


class HoldsTheGilUntilTold(Gated):
    """After its fit is logged, it waits for someone to open the named pipe `gate`."""

    def fit(self, X, y):
        Probe.fit(self, X, y)
        os.close(ctypes.PyDLL(None).open(os.fsencode(self.gate), os.O_RDONLY))
        return self


class Greedy(Probe):
    """Its score is the most threads that any library would use."""

    def fit(self, X, y):
        RandomForestClassifier(4, n_jobs=-1).fit(X, y)
        return super().fit(X, y)

    def score(self, X, y):
        pools = [pool["num_threads"] for pool in threadpool_info()]
        return max(joblib.effective_n_jobs(-1), *pools)


class Homesick(Probe):
    """It can only be unpickled in the process whose id is its `value`."""

    def __setstate__(self, state):
        if state["value"] != os.getpid():
            raise RuntimeError("not at home")
        super().__setstate__(state)


class Swapping(GaussianNB):
    """Once it is scored, `next.parquet` takes the place of the data."""

    def predict(self, X):
        if Path("next.parquet").exists():
            Path("next.parquet").replace("table.parquet")
        return super().predict(X)


class Compiles(Probe):
    """Spends a while on untimed work before each fit."""

    def fit(self, X, y, sample_weight=None):
        with untimed():
            time.sleep(1.5)
        return super().fit(X, y, sample_weight)
