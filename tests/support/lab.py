"""Several hosts on one machine, on a network of their own that leads nowhere else.

Each has its own network namespace, user, processes and folders, and a read-only root.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.fleet import kill
from tests.support.servers import bubblewrap
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", sys.prefix, sys.base_prefix, ROOT]
_WAIT = ["sleep", "1000"]


def _inside(holder):
    return ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]


def _ip(holder, *commands):
    script = "\n".join(commands).encode()
    subprocess.run(
        [*_inside(holder), "ip", "-batch", "-"], input=script, env={"PATH": _PATH}, check=True
    )


class Lab:
    def __init__(self, folder, programs):
        """`programs` are the folders, beside the system's, in which hosts find commands."""
        self.folder = folder
        self.programs = programs
        self.bwrap = bubblewrap() / "bwrap"
        self.hosts = []
        self._processes = []
        if missing := [n for n in ("unshare", "nsenter", "ip") if not shutil.which(n, path=_PATH)]:
            pytest.skip(f"network namespaces need {missing}, from util-linux and iproute2")
        self._switch = self._hold("unshare", "--user", "--map-root-user", "--net")
        _ip(self._switch, "link add name switch type bridge", "link set dev switch up")

    def add(self, name, uid, writable):
        number = len(self.hosts) + 1
        holder = self._hold(*_inside(self._switch), "unshare", "--net")
        cable = f"link add name port{number} type veth peer name eth0 netns {holder.pid}"
        _ip(self._switch, cable, f"link set dev port{number} master switch up")
        address = f"10.0.0.{number}"
        _ip(holder, f"addr add {address}/24 dev eth0", "link set dev eth0 up", "link set dev lo up")
        self.hosts.append(Host(self, f"{name}-{number}", address, holder, uid, writable))
        return self.hosts[-1]

    def plug(self, host, state):
        _ip(self._switch, f"link set dev port{self.hosts.index(host) + 1} {state}")

    def spawn(self, argv, **options):
        self._processes.append(subprocess.Popen(argv, stdin=subprocess.DEVNULL, **options))
        return self._processes[-1]

    def close(self):
        for process in reversed(self._processes):
            kill(process)
        for log in sorted(self.folder.glob("*/log")):
            print(f"--- {log.parent.name}\n{log.read_text()[-2000:]}")

    def _hold(self, *argv):
        holder = self.spawn([*argv, *_WAIT])
        until(lambda: psutil.Process(holder.pid).cmdline() == _WAIT)
        return holder


class Host:
    def __init__(self, lab, name, address, holder, uid, writable):
        self.name, self.address, self.env = name, address, {}
        self.folder = lab.folder / name
        """What it writes to /data is in `folder / "data"`."""
        self._lab = lab
        self.folder.mkdir()
        (self.folder / "passwd").write_text(f"user:x:{uid}:{uid}::/:/bin/sh\n")
        self.knows({})
        box = [lab.bwrap, "--unshare-user", "--uid", str(uid), "--gid", str(uid), "--unshare-pid"]
        box += ["--unshare-uts", "--unshare-ipc", "--hostname", name, "--die-with-parent"]
        box += ["--proc", "/proc", "--dev", "/dev"]
        for path in writable:
            (own := self.folder / path.lstrip("/")).mkdir(parents=True, exist_ok=True)
            box += ["--bind", own, path]
        for path in (*_SYSTEM, *(folder.parent for folder in lab.programs)):
            box += ["--ro-bind-try", path, path]
        for file in ("passwd", "hosts"):
            box += ["--ro-bind", self.folder / file, f"/etc/{file}"]
        self._prefix = [*_inside(holder), *box, "--remount-ro", "/", "--chdir", "/"]

    def knows(self, addresses):
        """The names that it can look up."""
        lines = [f"127.0.0.1 localhost {self.name}", *(f"{a} {n}" for n, a in addresses.items())]
        (self.folder / "hosts").write_text("\n".join(lines) + "\n")

    def start(self, argv):
        with (self.folder / "log").open("a") as log:
            return self._lab.spawn([*self._prefix, *argv], env=self._env, stdout=log, stderr=log)

    def run(self, *argv):
        return subprocess.run([*self._prefix, *argv], env=self._env, capture_output=True, text=True)

    @property
    def _env(self):
        folders = [Path(sys.executable).parent, *self._lab.programs, _PATH]
        return {**self.env, "PATH": ":".join(map(str, folders))}
