"""Hosts made of network namespaces, joined to each other and to nothing else. Needs root."""

import os
import signal
import subprocess
import sys
import uuid
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from support.waiting import until


def _ip(*arguments):
    return subprocess.check_output(["ip", *arguments], text=True)


class Host:
    def __init__(self, namespace, address, folder, variables):
        self.namespace, self.address, self.folder = namespace, address, folder
        self.processes = []
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.variables = {"PATH": path, "HOME": folder, "TMPDIR": folder, **variables}
        folder.mkdir()

    def start(self, *command, hiding=None):
        """Its output goes to the file `log`. To it, the folder `hiding` is empty."""
        if hiding:
            script = 'mount -t tmpfs none "$0" && exec "$@"'
            command = ["unshare", "--mount", "sh", "-c", script, hiding, *command]
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(**self._inside(command), stdout=log, stderr=log)
        self.processes.append(process)
        return process

    def run(self, *command, exit_code=0):
        done = subprocess.run(**self._inside(command), capture_output=True, text=True, timeout=180)
        assert exit_code in (None, done.returncode), done.stderr
        return done

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def listening(self):
        """The address and port of each TCP socket that accepts connections."""
        lines = self.run("ss", "--no-header", "--listening", "--tcp", "--numeric").stdout
        return {line.split()[3] for line in lines.splitlines()}

    def _inside(self, command):
        # `ip netns exec` would mount a new /sys, in which slurmd finds no cgroups.
        return {
            "args": ["nsenter", f"--net=/run/netns/{self.namespace}", *map(str, command)],
            "cwd": self.folder,
            "env": {name: str(value) for name, value in self.variables.items()},
        }


class Network(AbstractContextManager):
    def __init__(self, folder):
        self._folder, self._hosts = folder, []
        self._switch = f"crossfold-{uuid.uuid4().hex[:8]}"

    def __enter__(self):
        _ip("netns", "add", self._switch)
        _ip("-n", self._switch, "link", "add", "bridge0", "up", "type", "bridge")
        return self

    def add(self, name, **variables):
        address = f"192.0.2.{len(self._hosts) + 1}"
        host = Host(f"{self._switch}-{name}", address, self._folder / name, variables)
        _ip("netns", "add", host.namespace)
        self._hosts.append(host)
        cable = ["type", "veth", "peer", "name", "eth0", "netns", host.namespace]
        _ip("-n", self._switch, "link", "add", self._port(host), "up", "master", "bridge0", *cable)
        _ip("-n", host.namespace, "address", "add", f"{address}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            _ip("-n", host.namespace, "link", "set", device, "up")
        # Dask finds its own address by the default route.
        _ip("-n", host.namespace, "route", "add", "default", "dev", "eth0")
        return host

    def cut_off(self, host):
        """Its packets vanish, and neither end is told."""
        _ip("-n", self._switch, "link", "set", self._port(host), "nomaster")

    def __exit__(self, *error):
        for host in self._hosts:
            until(lambda host=host: not _kill_all_in(host.namespace))
            for process in host.processes:
                process.wait()
            _ip("netns", "delete", host.namespace)
        _ip("netns", "delete", self._switch)

    def _port(self, host):
        return f"port{self._hosts.index(host)}"


def _kill_all_in(namespace):
    """Only what the test started can be in it."""
    pids = _ip("netns", "pids", namespace).split()
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    return pids
