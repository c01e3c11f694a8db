"""Starts a part by forking a process that has done its imports, which are most of its start."""

import atexit
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preloaded"])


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
    os.execve = _run_module
    if prepare:
        prepare()
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # A forked process would skip them. Flower saves its state in one.


def _run_module(_, argv, env):
    module, *arguments = argv[argv.index("-m") + 1 :]
    _adopt([module, *arguments], env)
    runpy.run_module(module, run_name="__main__")


def _adopt(argv, env):
    sys.argv = argv
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
