"""The spec's `cluster` section."""

import gc
import os
import time
from contextlib import ExitStack, closing
from pathlib import Path

import dask
import pytest
from dask_jobqueue import SLURMCluster

import crossfold
from crossfold.cluster.managed import ManagedCluster, arguments_for
from crossfold.errors import InputError
from crossfold.spec.options import ClusterOptions
from support.clusters import SCHEDULER_LOG_ONLY
from support.commands import write_spec
from support.searches_on_probes import GatedSearch
from support.waiting import descendants, ending, running, until_gone


class Recording:
    """A cluster class that only notes what it is asked."""

    scheduler_address = "tcp://127.0.0.1:1"

    def __init__(self, calls):
        self.calls = calls

    def scale(self, n):
        self.calls.append(n)

    def adapt(self, minimum, maximum):
        self.calls.append((minimum, maximum))

    def close(self):
        self.calls.append("close")


@pytest.fixture
def recording(monkeypatch):
    monkeypatch.setattr("crossfold.cluster.managed.import_object", lambda name, key: Recording)
    calls = []
    return calls, {"kind": "a:Recording", "params": {"calls": calls}}


def with_cluster(search, **section):
    text = search.spec.read_text().removesuffix("}")
    search.spec.write_text(f'{text}, "cluster": {section}}}')


def test_it_is_encrypted_grows_with_the_backlog_and_is_closed_on_a_signal(tmp_path):
    search = GatedSearch(tmp_path, allowed=0)
    params = {"threads_per_worker": 1, "silence_logs": 20}
    with_cluster(search, kind="distributed.LocalCluster", workers={"max": 2}, params=params)
    eager = {"DASK_DISTRIBUTED__ADAPTIVE__TARGET_DURATION": "100ms"}
    with running(tmp_path, "run", search.spec, env=eager | SCHEDULER_LOG_ONLY) as driver:
        search.until_stalled(2)
        family = descendants(driver)
        sockets = [c for p in [*family, family[0].parent()] for c in p.net_connections()]
        assert {c.laddr.ip for c in sockets if c.status == "LISTEN"} == {"127.0.0.1"}
        driver.terminate()
        log = ending(driver, 143)[1]
    until_gone(family)
    assert "from 1 to 2 workers" in log
    assert "tls://127.0.0.1" in log
    assert "tcp://" not in log


def test_from_python_it_gives_the_scores_and_leaves_the_environment_alone(tmp_path):
    search, before = GatedSearch(tmp_path, allowed=99), dict(os.environ)
    with_cluster(search, kind="distributed.LocalCluster", workers=1)
    search.check(crossfold.run(search.spec, out=search.out).summary)
    assert dict(os.environ) == before
    assert (search.out / "latest" / "model.joblib").exists()


@pytest.mark.filterwarnings("ignore:unclosed cluster:ResourceWarning")
def test_it_is_not_started_if_the_caller_says_where_or_nothing_is_left(tmp_path):
    search = GatedSearch(tmp_path, allowed=99)
    with_cluster(search, kind="dask_jobqueue.SLURMCluster", workers=1, params={"cors": 1})
    with pytest.raises(InputError, match="cors"):
        crossfold.run(search.spec, out=search.out)
    gc.collect()  # The half-made cluster holds nothing, but warns, and must not do so later.
    search.check(crossfold.run(search.spec, out=search.out, n_jobs=1).summary)
    assert crossfold.run(search.spec, out=search.out).summary["pairs"]["computed"] == 0


def test_one_without_tls_is_closed_before_it_gets_workers(recording):
    calls, section = recording
    cluster = ManagedCluster(ClusterOptions(**section, workers=1))
    with closing(cluster), pytest.raises(InputError, match="encrypt: false"):
        cluster.started()
    assert calls == ["close"]


def test_it_grows_at_once_and_shrinks_after_a_lull_within_its_limits(recording, monkeypatch):
    calls, section = recording
    options = ClusterOptions(**section, workers={"min": 2, "max": 5}, encrypt=False)
    with closing(ManagedCluster(options)) as cluster:
        cluster.started()
        for second, wanted in [(0, 3), (1, 100), (2, 0), (20, 5), (40, 0), (60, 0)]:
            with monkeypatch.context() as patch:
                patch.setattr(time, "monotonic", lambda second=second: second)
                cluster.want(wanted)
            assert (calls[-1] == (2, 2)) == (second == 60)
    assert calls == [2, (2, 2), (3, 3), (5, 5), (2, 2), "close"]


def test_a_job_queue_keeps_the_sites_settings_and_no_key_outlasts_it(tmp_path):
    site = {
        "jobqueue.slurm.scheduler-options": {"interface": "ib0"},
        "jobqueue.slurm.worker-extra-args": ["--resources", "GPU=1"],
        "jobqueue.slurm.shared-temp-directory": str(tmp_path),
    }
    with dask.config.set(site), ExitStack() as resources:
        made = arguments_for(SLURMCluster, ClusterOptions(kind="", workers=1), resources)
        key = Path(made["security"].tls_worker_key)
        assert key.parent.parent == tmp_path
        assert key.parent.stat().st_mode & 0o077 == 0
    assert not list(tmp_path.iterdir())
    assert made["scheduler_options"]["interface"] == "ib0"
    assert made["scheduler_options"]["dashboard_address"].startswith("127.0.0.1:")
    assert made["worker_extra_args"][-2:] == ["--resources", "GPU=1"]


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"kind": "distributed.LocalClustr", "workers": 1}, r"yaml:\d+: .*'LocalCluster'\?"),
        ({"kind": "pathlib.Path", "workers": 1}, "not a Dask cluster class"),
        ({"kind": "a.B"}, "needs the key 'workers'"),
        ({"kind": "a.B", "workers": "many"}, "Write a number"),
        ({"kind": "a.B", "workers": 0}, "greater than 0"),
        ({"kind": "a.B", "workers": {"min": 3, "max": 2}}, "above the max"),
    ],
)
def test_a_bad_section(tmp_path, section, message):
    with pytest.raises(InputError, match=message):
        crossfold.run(write_spec(tmp_path, cluster=section), out=tmp_path / "out")
