"""The commands of the Compose and Kubernetes files, each on a host of its own, over TLS."""

import json
from dataclasses import dataclass

from support import deployed
from support.waiting import until


@dataclass
class Container:
    command: list
    variables: dict


def from_compose(name):
    service = deployed.compose_services()[name]
    return Container(service["command"], service["environment"])


def from_kubernetes(file, name):
    container = deployed.kubernetes_container(file, name)
    return Container(container["command"], {v["name"]: v["value"] for v in container["env"]})


class StreamScheduler:
    """Only paths and the scheduler's name differ from the files."""

    def __init__(self, network, folder):
        self.search, self.out = folder / "search", folder / "search" / "runs"
        spec = deployed.write_search(self.search)
        self._network = network
        self._places = {
            "/etc/crossfold/dask.yaml": deployed.tls_config(folder / "tls"),
            "/search/search.yaml": spec,
            "/search/wine.yaml": spec,
            "//scheduler:": "//192.0.2.1:",
            "//crossfold-scheduler:": "//192.0.2.1:",
        }

    def start(self, name, container):
        variables = {k: deployed.relocated(v, self._places) for k, v in container.variables.items()}
        host = self._network.add(name, CROSSFOLD_OUT=self.out, **variables)
        command = [deployed.relocated(word, self._places) for word in container.command]
        host.start(*command, hiding=self.search if command[0] == "dask" else None)
        return host


def finish(driver, seconds=120):
    assert driver.processes[0].wait(seconds) == 0, driver.log


def test_compose_with_a_worker_cut_off(network, tmp_path):
    site = StreamScheduler(network, tmp_path)
    site.start("scheduler", from_compose("scheduler"))
    workers = [site.start(name, from_compose("worker")) for name in ("one", "two")]
    for worker in workers:
        (worker.folder / "gate").touch()
    until(lambda: all("Registered to" in worker.log for worker in workers))
    driver = site.start("driver", from_compose("search"))
    until(lambda: all((worker.folder / "stalled").exists() for worker in workers))
    network.cut_off(workers[0])
    for worker in workers:
        (worker.folder / "gate").unlink()
    finish(driver)  # Dask itself would give up on the worker after five minutes.
    assert deployed.check_latest(site.out)["pairs"]["failed"] == 0


def test_kubernetes_job_then_cron_job_and_no_way_in_without_a_certificate(network, tmp_path):
    site = StreamScheduler(network, tmp_path)
    scheduler = site.start("scheduler", from_kubernetes("cluster.yaml", "crossfold-scheduler"))
    worker = site.start("worker", from_kubernetes("cluster.yaml", "crossfold-worker"))
    finish(site.start("job", from_kubernetes("job.yaml", "crossfold-search")))
    assert deployed.check_latest(site.out)["pairs"]["computed"] == deployed.PAIRS
    assert deployed.fits_on_folds(worker.folder) == deployed.PAIRS

    finish(nightly := site.start("nightly", from_kubernetes("cronjob.yaml", "crossfold-nightly")))
    deployed.check_latest(site.out)
    [end] = [json.loads(line) for line in nightly.log.splitlines() if '"event": "end"' in line]
    assert end["pairs"]["reused"] == deployed.PAIRS
    assert json.loads(nightly.log.splitlines()[0])["level"] == "info"

    for host in (scheduler, worker):
        sockets = [address.rpartition(":") for address in host.listening()]
        assert len({port for ip, _, port in sockets if ip != "127.0.0.1"}) == 1
    stranger = network.add("stranger", DASK_CONFIG=deployed.tls_config(tmp_path / "other"))
    where = ("--scheduler", "tls://192.0.2.1:8786", "--worker-wait", "2s")
    refused = stranger.run("crossfold", "run", site.search / "search.yaml", *where, exit_code=3)
    assert "TLS" in refused.stderr


SEARCH_ON_100_MB = """
import numpy as np
from distributed import Client
from sklearn.dummy import DummyRegressor
from crossfold import GridSearchCV

X = np.random.default_rng(0).random((125_000, 100))
with Client("192.0.2.1:8786") as client:
    client.wait_for_workers(4)
    grid = {"constant": list(range(40))}
    GridSearchCV(DummyRegressor(strategy="constant"), grid, share=False).fit(X, X[:, 0])
"""


def test_data_crosses_the_network_once_for_each_host(network):
    driver, *hosts = (network.add(name) for name in ("driver", "one", "two"))
    driver.start("dask", "scheduler", "--no-dashboard")
    for host in hosts * 2:
        host.start(
            "dask", "worker", "192.0.2.1:8786", "--nthreads=1", "--no-nanny", "--no-dashboard"
        )
    driver.run("python", "-c", SEARCH_ON_100_MB)
    for host in hosts:
        [link] = json.loads(host.run("ip", "-json", "-stats", "link", "show", "eth0").stdout)
        assert 100e6 < link["stats64"]["rx"]["bytes"] < 150e6
