"""An estimator whose fits go differently from one run to the next."""

from pathlib import Path

from support.probes import Probe
from support.waiting import until

IRIS_ROWS = 150


class Fickle(Probe):
    """Obeys files in the current folder, which no run's identity takes in."""

    def fit(self, X, y):
        if Path(f"fail-{self.value}").exists():
            raise ValueError("asked to fail")
        if len(y) == IRIS_ROWS and Path("fail-refit").exists():
            raise ValueError("asked to fail in the refit")
        if Path("wait").exists():
            Path("waiting").touch()
            until(lambda: not Path("wait").exists())
        return super().fit(X, y)
