"""Starts a part by forking a process that has done its imports, which are most of its start."""

import atexit
import gc
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path

import psutil

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preloaded"])
_OF_THE_LOCAL_STACK = (
    *("wavelease.local.keeper", "wavelease.cli.background"),
    *("coordinator", "coordinator.store", "workers.agent", "workers.policy"),
)


class Forked:
    """`wavelease ARGS`, with what tests use of `subprocess.Popen`."""

    def __init__(self, args, env, cwd, log, errors=None, prepare=None):
        self._process = _CONTEXT.Process(
            target=_become, args=(args, env, cwd, prepare, log, errors or log)
        )
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("wavelease", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _become(args, env, cwd, prepare, *logs):
    from wavelease.cli import main

    os.chdir(cwd)
    for descriptor, log in enumerate(logs, 1):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    _adopt(["wavelease", *args], env)
    os.execve, subprocess.Popen = partial(_execute, os.execve), _ForkingPopen
    if prepare:
        prepare()
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # A forked process would skip them. Flower saves its state in one.


def forked_for(home):
    """The live parts of that local stack. The system still shows their parent's variables."""
    for line in _roll(home).read_text().splitlines() if _roll(home).exists() else ():
        pid, born = line.split()
        with suppress(psutil.Error):
            process = psutil.Process(int(pid))
            if str(process.create_time()) == born and process.status() != psutil.STATUS_ZOMBIE:
                yield process


def _roll(home):
    return Path(home).with_suffix(".forked")


class _ForkingPopen(subprocess.Popen):
    """A part of the local stack runs in the forked child, where Python would start afresh."""

    def __init__(self, args, *more, **options):
        is_a_part = args[1:3] == ["-P", "-m"] and args[3] in _OF_THE_LOCAL_STACK
        if is_a_part and threading.active_count() == 1:
            sys.stdout.flush()
            options["preexec_fn"] = partial(_be_a_part, args, dict(options))
            options["restore_signals"] = False  # Python needs SIGPIPE ignored.
        super().__init__(args, *more, **options)


def _be_a_part(argv, options):
    status = 1
    try:
        gc.freeze()  # Or the parent's garbage would close descriptors that are in use again.
        gc.enable()
        if prepare := options.get("preexec_fn"):
            prepare()
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        env = dict(options.get("env") or os.environ)
        with _roll(env["WAVELEASE_HOME"]).open("a") as roll:
            print(os.getpid(), psutil.Process().create_time(), file=roll)
        # One of these tells the parent that its child has started.
        for last, kept in pairwise([2, *sorted(options.get("pass_fds", ())), 2**16]):
            os.closerange(last + 1, kept)
        _run_module(argv, env)
        status = 0
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:  # noqa: BLE001  # As the interpreter would.
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)


def _execute(really, program, argv, env):
    _run_module(argv, env) if program == sys.executable else really(program, argv, env)


def _run_module(argv, env):
    module, *arguments = argv[argv.index("-m") + 1 :]
    _adopt([module, *arguments], env)
    runpy.run_module(module, run_name="__main__")


def _adopt(argv, env):
    sys.argv = argv
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
