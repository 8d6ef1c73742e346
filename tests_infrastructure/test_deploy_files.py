"""Each file of deploy/ before its own tool's validator, and the commands that need no cluster."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import deployed
from support.deployed import DEPLOY, ROOT

INSTALLED = Path(sys.executable).parent / "crossfold"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=180, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture
def places(tmp_path):
    (tmp_path / "runs").mkdir()
    return {
        "/opt/crossfold/bin/crossfold": INSTALLED,
        "/etc/crossfold/search.yaml": deployed.write_search(tmp_path),
        "/var/lib/crossfold": tmp_path / "runs",
    }


def test_kubernetes_schemas():
    files = sorted(DEPLOY.glob("kubernetes/*.yaml"))
    said = run("kubernetes-validate", "--strict", *files).stdout
    resources = sum(len(re.findall("(?m)^kind:", file.read_text())) for file in files)
    assert said.count(" passed ") == resources > 0


def test_compose_publishes_no_port():
    services = deployed.compose_services()
    assert {"scheduler", "worker", "search"} < services.keys()
    assert not any("ports" in service for service in services.values())


def test_shell_scripts():
    run("shellcheck", DEPLOY / "search.sbatch", DEPLOY / "make-certificates")


def test_certificates_are_private_and_kept(tmp_path):
    deployed.tls_config(tmp_path)
    key = (tmp_path / "tls.key").read_text()
    deployed.tls_config(tmp_path)
    assert (tmp_path / "tls.key").read_text() == key
    assert [path.stat().st_mode & 0o077 for path in tmp_path.glob("*.key")] == [0]


def test_what_the_dockerfile_copies_installs_and_runs(tmp_path):
    text = (DEPLOY / "Dockerfile").read_text()
    allowed = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    for sources, target in re.findall(r"(?m)^COPY (.+) (\S+)$", text):
        for source in sources.split():
            assert f"!{source}" in allowed
            place = tmp_path / target[1:] / (source if target.endswith("/") else "")
            place.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, place)
    site = tmp_path / "site"
    install = ("pip", "install", "--python", sys.executable, "--no-deps", "--target", site)
    run("uv", *install, tmp_path / "source")
    assert (site / "crossfold_workers" / "batch.py").exists()
    variables = os.environ | {"PYTHONPATH": str(site)}
    run(
        site / "bin" / "crossfold",
        "run",
        deployed.write_search(tmp_path),
        cwd=tmp_path,
        env=variables,
    )
    deployed.check_latest(tmp_path / "crossfold-runs")
    assert int(re.findall(r"(?m)^USER (\d+)", text)[-1]) != 0


def test_systemd_units(tmp_path, places):
    units = [tmp_path / "crossfold.service", tmp_path / "crossfold.timer"]
    for unit in units:
        unit.write_text(deployed.relocated((DEPLOY / "systemd" / unit.name).read_text(), places))
    # It only warns of a key or a value that it does not know.
    assert "crossfold" not in run("systemd-analyze", "verify", *units).stderr
    service = units[0].read_text()
    variables = dict(re.findall(r"(?m)^Environment=(\w+)=(.*)", service))
    [command] = re.findall("(?m)^ExecStart=(.*)", service)
    run(*shlex.split(command), cwd=tmp_path, env=variables)
    deployed.check_latest(tmp_path / "runs")


def test_cron_line_is_silent_unless_the_run_does_not_pass(tmp_path, places):
    run("crontab", "-n", DEPLOY / "crontab")
    line = (DEPLOY / "crontab").read_text().splitlines()[-1]
    command = deployed.relocated(line.split(maxsplit=5)[5], places)
    bare = {"cwd": tmp_path, "env": {"PATH": "/usr/bin:/bin"}}
    done = run("sh", "-c", command, **bare)
    assert done.stdout + done.stderr == ""
    deployed.check_latest(tmp_path / "runs")
    assert "exited with 4" in run("sh", "-c", command.replace(" 0.8 ", " 1.1 "), **bare).stdout
    lines = (tmp_path / "runs" / "log").read_text().splitlines()
    assert [json.loads(line)["level"] for line in lines].count("error") == 1
