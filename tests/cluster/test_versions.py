"""No fit runs with another version of a library than the driver records."""

import importlib.metadata

import click
import dask.array as da
import numpy as np
import pytest
from distributed import Client
from sklearn.naive_bayes import GaussianNB

from crossfold import GridSearchCV
from crossfold.errors import CrossfoldError
from crossfold_workers.messages import Mismatch
from crossfold_workers.versions import check_versions, version_of, versions_of
from support.clusters import Cluster
from support.probes import Probe, fits_in
from support.searches_on_probes import IRIS, searched


def test_a_worker_with_another_numpy_fits_nothing(tmp_path, monkeypatch):
    theirs, log = np.__version__, str(tmp_path / "log")
    with (
        Cluster(tmp_path).start_scheduler() as cluster,
        Client(cluster.address, set_as_default=False) as client,
    ):
        cluster.start_worker()
        monkeypatch.setattr(np, "__version__", "2.0.99")
        refusal = rf"numpy {theirs} \(driver: 2.0.99\)"
        with pytest.raises(CrossfoldError, match=f"Worker tcp://.*{refusal}"):
            searched(Probe(log=log), {"value": [1]}, client=client)
        streamed = GridSearchCV(GaussianNB(), {}, cv=2, client=client)
        with pytest.raises(CrossfoldError, match=refusal):
            streamed.fit(*map(da.from_array, IRIS))
    assert not fits_in(log)


def test_the_libraries_of_the_estimators_count(monkeypatch):
    lightgbm = pytest.importorskip("lightgbm")
    drivers = versions_of(["lightgbm.sklearn", "json"])
    check_versions({**drivers, "not_installed_here": ("1.0", True)})
    monkeypatch.setattr(lightgbm, "__version__", "0.1")
    with pytest.raises(Mismatch, match=r"has lightgbm 0.1 \(driver: "):
        check_versions(drivers)


def test_a_version_is_read_without_asking_the_module(monkeypatch):
    def deprecated(name):
        raise DeprecationWarning(name)

    monkeypatch.setattr(click, "__getattr__", deprecated)
    assert version_of("click") == importlib.metadata.version("click")
