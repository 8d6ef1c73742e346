"""Who can connect, and to what."""

import socket
from importlib.util import find_spec
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from distributed import Security

from crossfold.cluster.backend import Backend
from crossfold.cluster.clients import client_for
from crossfold.errors import IncompleteError
from support.clusters import Cluster
from support.commands import crossfold, summary_of
from support.searches_on_probes import GatedSearch
from support.waiting import running


def tls_settings(folder):
    """Dask's variables, for a fresh self-signed certificate."""
    security, settings = Security.temporary(), {}
    folder.mkdir()
    for name, text in {"CERT": security.tls_client_cert, "KEY": security.tls_client_key}.items():
        (folder / name).write_text(text)
        for role in ("CLIENT", "SCHEDULER", "WORKER"):
            settings[f"TLS__{role}__{name}"] = str(folder / name)
    settings |= {"TLS__CA_FILE": str(folder / "CERT"), "REQUIRE_ENCRYPTION": "True"}
    return {f"DASK_DISTRIBUTED__COMM__{name}": value for name, value in settings.items()}


def test_a_tls_cluster_takes_the_right_certificate_only(tmp_path):
    search, settings = GatedSearch(tmp_path, allowed=99), tls_settings(tmp_path / "ours")
    with Cluster(tmp_path, **settings) as cluster:
        cluster.start_scheduler("--protocol", "tls").start_worker("--protocol", "tls")
        assert cluster.address.startswith("tls://")
        run = ("run", search.spec, "--scheduler", cluster.address)
        wrong = tls_settings(tmp_path / "other")
        refused = crossfold(tmp_path, *run, "--worker-wait", "2s", env=wrong, exit_code=3)
        assert "TLS" in refused.stderr
        search.check(summary_of(tmp_path, *run, env=settings))


@pytest.mark.parametrize("limit", ["--worker-wait", "--time-limit"])
def test_a_scheduler_that_is_not_there(tmp_path, limit):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://someone:hunter2@127.0.0.1:{deaf.getsockname()[1]}"
        run = ("run", GatedSearch(tmp_path).spec, "--scheduler", address, limit, "1s")
        done = crossfold(tmp_path, *run, exit_code=3)
    assert "No scheduler answered" in done.stderr
    assert "within 1 s" in done.stderr
    written = b"".join(path.read_bytes() for path in tmp_path.glob("crossfold-runs/*/*"))
    assert b"hunter2" not in written + done.stdout.encode() + done.stderr.encode()


@pytest.mark.parametrize("text", ["", "{}"])
def test_a_scheduler_file_with_no_address(tmp_path, text):
    (file := tmp_path / "scheduler.json").write_text(text)
    backend = Backend(scheduler_file=str(file), worker_wait=0.1)
    with pytest.raises(IncompleteError, match="no scheduler's address"), client_for(backend):
        pass


@pytest.mark.skipif(find_spec("bokeh") is not None, reason="bokeh is installed")
def test_the_dashboard_says_what_to_install(tmp_path):
    done = crossfold(tmp_path, "run", "sklearn:iris", "--dashboard", exit_code=2)
    assert "pip install bokeh" in done.stderr


@pytest.mark.skipif(find_spec("bokeh") is None, reason="needs bokeh")
def test_the_dashboard_is_on_loopback(tmp_path):
    search = GatedSearch(tmp_path)
    with running(tmp_path, "run", search.spec, "--dashboard") as driver:
        search.until_stalled()
        [(host, port)] = [c.laddr for c in psutil.Process(driver.pid).net_connections()]
        assert host == "127.0.0.1"
        for page in ("status", "statics/css/base.css"):
            with build_opener(ProxyHandler({})).open(f"http://{host}:{port}/{page}") as answer:
                assert answer.status == 200
