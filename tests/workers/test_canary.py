"""A worker proves its confinement before it takes any work."""

import ctypes
import errno
import struct
import subprocess

import pytest

from tests.support.fleet import WAVELEASE, clean_environment
from wavelease.settings import Settings
from workers.agent.confinement.enforcer import Needs, Workspace
from workers.agent.confinement.seatbelt import Seatbelt

CREATE_RULESET, RESTRICT_SELF = 444, 446


def answering(call, error):
    """A seccomp filter, as a container might have: the call does nothing, and says this."""

    def install():
        steps = [
            (0x20, 0, 0, 0),
            (0x15, 0, 1, call),
            (6, 0, 0, 0x50000 | error),
            (6, 0, 0, 0x7FFF0000),
        ]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        libc = ctypes.CDLL(None)
        assert libc.prctl(38, 1, 0, 0, 0) == 0
        assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0

    return install


def start(tmp_path, *args, kernel=None, **env):
    """Nothing is called before the canary, so these addresses need not exist."""
    nowhere = {"url": "http://coordinator.invalid", "redis_url": f"unix://{tmp_path}/none"}
    env = clean_environment(tmp_path, **(nowhere if args[0] == "worker" else {})) | env
    return subprocess.run(
        [WAVELEASE, *args], env=env, preexec_fn=kernel, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (answering(CREATE_RULESET, errno.ENOSYS), "Landlock is missing or switched off"),
        (answering(RESTRICT_SELF, 0), "a command could read Wavelease's own data"),
    ],
)
@pytest.mark.slow
def test_a_worker_whose_confinement_does_not_hold_refuses_to_start(tmp_path, kernel, words):
    ended = start(tmp_path, "worker", kernel=kernel)
    assert ended.returncode == 1
    assert f"Cannot confine agents on this machine: {words}" in ended.stderr
    assert "WAVELEASE_CONFINE=off" in ended.stderr


@pytest.mark.slow
def test_a_worker_that_cannot_sandbox_refuses_to_start(tmp_path):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho no namespaces here >&2; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    ended = start(tmp_path, "worker", "--sandbox", PATH=str(tmp_path))
    assert ended.returncode == 1
    assert "Cannot sandbox agents on this machine: no namespaces here" in ended.stderr


def test_the_profile_for_macos_hides_and_opens_in_order_and_holds_no_path(tmp_path):
    """This shows only what is asked of sandbox-exec, and not that it obeys."""
    home, odd = tmp_path / "home", tmp_path / 'a") (allow default'
    enforcer = Seatbelt(Settings(home=home, writable=[odd]), {"HOME": str(tmp_path)})
    workspace = Workspace(home / "checkout", home / "attempt")
    *options, profile, command = enforcer.confine(["true"], workspace, Needs()).argv
    names = {
        path: name for name, _, path in (one.partition("=") for one in options) if name[0] == "P"
    }
    lines = {line.split('"')[1]: line for line in profile.splitlines() if "(param" in line}
    wanted = [names[str(path)] for path in ("/dev", home, home / "checkout", odd)]
    assert [name for name in lines if name in wanted] == wanted
    assert [lines[name].split()[0] for name in wanted] == ["(allow", "(deny", "(allow", "(allow"]
    assert (command, str(tmp_path) in profile) == ("true", False)
