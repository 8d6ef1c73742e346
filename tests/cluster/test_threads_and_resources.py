"""Models that ask for threads, or for Dask resources."""

import dask
import pytest

import crossfold as package
from crossfold.cluster.settings import cores
from crossfold.errors import InputError
from support.clusters import Cluster
from support.commands import crossfold, write_spec
from support.probes import Probe
from support.searches_on_probes import reference
from support.tenants import moments
from support.waiting import SHORT_WAIT, ending, running

GPU = {"resources": {"GPU": 1}}


def spec_for(folder, diary, **needs):
    models = {
        name: {
            "estimator": "support.tenants:Tenant",
            "params": {"diary": diary, "name": name},
            "grid": {"value": [1, 2, 3]},
            **asked,
        }
        for name, asked in needs.items()
    }
    cv = {"kind": "stratified-kfold", "n_splits": 3}
    return write_spec(folder, "-".join(needs), cv=cv, scoring="accuracy", models=models)


def most_threads(diary, name=None):
    return max(sum(n for who, n in fits if name in (None, who)) for fits in moments(diary))


def test_on_this_machine_threads_stay_within_the_cores_and_a_gpu_has_one_fit(tmp_path):
    diary = tmp_path / "diary"
    spec = spec_for(tmp_path, diary, plain={}, wide={"threads": 1000}, gpu=GPU | {"threads": 1})
    with pytest.raises(InputError, match=r"\(GPU: 1\).*DASK_DISTRIBUTED__WORKER__RESOURCES"):
        package.run(spec_for(tmp_path, diary, gpu=GPU), out=tmp_path / "out")
    with dask.config.set({"distributed.worker.resources": {"GPU": 1}}):
        summary = package.run(spec, out=tmp_path / "out").summary
    for candidate in summary["candidates"]:
        assert candidate["scores"]["accuracy"] == reference(Probe(candidate["params"]["value"]))
    assert most_threads(diary) == cores()
    assert {n for fits in moments(diary) for name, n in fits if name == "wide"} == {cores()}
    assert most_threads(diary, "gpu") == 1


def test_two_searches_share_a_workers_threads_and_gpu(tmp_path):
    diary = tmp_path / "diary"
    first = spec_for(tmp_path, diary, wide={"threads": 2}, gpu=GPU)
    second = spec_for(tmp_path, diary, plain={}, wide={"threads": 2}, gpu=GPU)
    with Cluster(tmp_path) as cluster:
        where = ("--scheduler", cluster.start_scheduler().address)
        cluster.start_worker("--nthreads", 3, "--resources", "GPU=1")
        with (
            running(tmp_path, "run", first, *where, "--out", "one") as one,
            running(tmp_path, "run", second, *where, "--out", "other") as other,
        ):
            ending(one, 0)
            ending(other, 0)
        greedy = spec_for(tmp_path, diary, greedy={"threads": 4})
        briefly = ("--worker-wait", f"{SHORT_WAIT}s")
        refused = crossfold(tmp_path, "run", greedy, *where, *briefly, exit_code=3)
    assert "No worker offers what a model asks for (threads: 4)" in refused.stderr
    assert most_threads(diary) == 3
    assert (most_threads(diary, "wide"), most_threads(diary, "gpu")) == (2, 1)
