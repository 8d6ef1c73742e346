"""A real one-node Slurm, on the loopback of a network namespace."""

import os
import socket
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from support import deployed
from support.searches_on_probes import stored
from support.waiting import until

CONFIGURATION = """
ClusterName=test
SlurmctldHost={node}(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName={node} NodeAddr=127.0.0.1 CPUs=8 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES State=UP
"""


@pytest.fixture
def node(network):
    # munge wants folders that all may enter, and a socket's path must be short.
    with TemporaryDirectory(prefix="crossfold-slurm-") as name:
        (folder := Path(name)).chmod(0o755)
        host = network.add("node", SLURM_CONF=folder / "slurm.conf")
        text = CONFIGURATION.format(node=socket.gethostname().partition(".")[0], folder=folder)
        (folder / "slurm.conf").write_text(text)
        (folder / "spool").mkdir()
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        host.start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        until((folder / "munge.socket").exists, seconds=20)
        host.start("slurmctld", "-D")
        host.start("slurmd", "-D")
        until(lambda: "idle" in host.run("sinfo", exit_code=None).stdout, seconds=40)
        yield host
        for process in reversed(host.processes):
            process.terminate()
            process.wait(30)


def jobs(node, *options):
    return node.run("squeue", "--noheader", "--format=%T", *options).stdout.split()


def spec_with_cluster(node, workers=2, **arguments):
    arguments = {"cores": 1, "memory": "2GB", "interface": "lo", **arguments}
    cluster = {"kind": "dask_jobqueue.SLURMCluster", "workers": workers, "params": arguments}
    return deployed.write_search(node.folder, cluster=cluster)


def test_a_cluster_section_waits_in_the_queue_and_leaves_no_job_however_it_ends(node):
    spec, out = spec_with_cluster(node), node.folder / "crossfold-runs"
    (node.folder / "gate").touch()
    node.run("scontrol", "update", "PartitionName=main", "State=DOWN")
    before = node.listening()
    driver = node.start("crossfold", "run", spec)
    until(lambda: jobs(node) == ["PENDING"] * 2 and "No workers: waiting up to 6 h" in node.log)
    node.run("scontrol", "update", "PartitionName=main", "State=UP")
    until((node.folder / "stalled").exists)
    assert all(address.startswith("127.0.0.1:") for address in node.listening() - before)
    assert any("tls://127.0.0.1" in log.read_text() for log in node.folder.glob("slurm-*.out"))
    driver.terminate()
    assert driver.wait(60) == 143
    until(lambda: not jobs(node), seconds=45)

    (node.folder / "gate").unlink()
    assert "Warning" not in node.run("crossfold", "run", spec).stderr
    deployed.check_latest(out)
    until(lambda: not jobs(node), seconds=45)
    assert len(jobs(node, "--states=all")) == 4
    assert not list(node.folder.glob(".crossfold-*")), "The keys were left behind"

    node.run("crossfold", "run", spec)
    assert len(jobs(node, "--states=all")) == 4, "Nothing was left to compute"


def test_an_adaptive_cluster_grows_and_replaces_a_job_that_is_ended(node):
    spec = spec_with_cluster(node, workers={"max": 2})
    (node.folder / "gate").touch()
    node.variables |= {
        "DASK_DISTRIBUTED__ADAPTIVE__TARGET_DURATION": "10ms",
        "DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT": "1s",
    }
    driver = node.start("crossfold", "run", spec)
    until(lambda: jobs(node) == ["RUNNING"] * 2)
    node.run("scancel", 1)
    until(lambda: sorted(jobs(node, "--states=all")) == ["CANCELLED", "RUNNING", "RUNNING"])
    (node.folder / "gate").unlink()
    assert driver.wait(90) == 0
    assert "Traceback" not in node.log
    deployed.check_latest(node.folder / "crossfold-runs")
    until(lambda: not jobs(node), seconds=45)


def test_a_job_that_slurm_refuses_ends_the_run_at_once(node):
    refused = node.run("crossfold", "run", spec_with_cluster(node, queue="absent"), exit_code=1)
    assert "invalid partition" in refused.stderr.lower()
    assert "Traceback" not in refused.stderr
    assert "Warning" not in refused.stderr


def submit_and_stall(node):
    (node.folder / "gate").touch()
    script = (deployed.DEPLOY / "search.sbatch", deployed.write_search(node.folder), "--workers", 1)
    job = node.run("sbatch", "--parsable", *script).stdout.strip()
    until((node.folder / "stalled").exists)
    until(lambda: stored(node.folder / "crossfold-runs") == deployed.FITS_BEFORE_GATE)
    return job


@pytest.mark.parametrize("ending", ["update JobId={} TimeLimit=2", "requeue {}"])
def test_a_job_that_is_out_of_time_or_preempted_resumes(node, ending):
    job = submit_and_stall(node)
    node.run("scontrol", "update", "PartitionName=main", "State=DOWN")
    node.run("scontrol", *ending.format(job).split())
    until(lambda: jobs(node) == ["PENDING"])
    assert "Stopped by SIGTERM" in (node.folder / f"slurm-{job}.out").read_text()

    (node.folder / "gate").unlink()
    node.run("scontrol", "update", f"JobId={job}", "TimeLimit=60")
    node.run("scontrol", "update", "PartitionName=main", "State=UP")
    until(lambda: jobs(node, "--states=all") == ["COMPLETED"])
    summary = deployed.check_latest(node.folder / "crossfold-runs")
    assert summary["pairs"]["reused"] == deployed.FITS_BEFORE_GATE
    assert deployed.fits_on_folds(node.folder) == deployed.PAIRS


def test_a_cancelled_job_is_not_requeued(node):
    node.run("scancel", job := submit_and_stall(node))
    until(lambda: jobs(node, "--states=all") == ["CANCELLED"])
    assert "Stopped by SIGTERM" in (node.folder / f"slurm-{job}.out").read_text()
