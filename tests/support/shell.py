"""The command line, as a user has it."""

import json
import os
import subprocess
import sys
from contextlib import chdir, suppress
from unittest.mock import patch

import psutil
import pytest

from tests.support.fleet import WAVELEASE, clean_environment, kill
from tests.support.forking import Forked, forked_for
from tests.support.waiting import until
from wavelease.cli import main
from wavelease.local.home import Home


class Shell:
    """A user at a terminal, with a home folder of their own."""

    def __init__(self, folder):
        self.folder = folder
        self.env = clean_environment(folder)
        self._started = []
        self._streams = folder / "streams"
        self._streams.mkdir(exist_ok=True)

    def plan(self, *tasks, name="plan.json", **options):
        (self.folder / name).write_text(json.dumps({"tasks": tasks, **options}, default=str))
        return name

    def start(self, *args, **env):
        """Forked, as is the local stack that it starts."""
        streams = [self._streams / f"{name}-{len(self._started)}" for name in ("out", "err")]
        words, env = list(map(str, args)), self.env | env
        for stream in streams:
            stream.touch()
        if "PYTHONPATH" in env:  # Only a new interpreter reads it.
            with streams[0].open("w") as out, streams[1].open("w") as err:
                pipes = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
                process = subprocess.Popen([WAVELEASE, *words], cwd=self.folder, env=env, **pipes)
        else:
            process = Forked(words, env, self.folder, *streams)
        process.streams = streams
        self._started.append(process)
        return process

    def up(self, *args, **env):
        process = self.start("up", *args, **env)
        until(lambda: "Ready" in process.streams[1].read_text() or process.poll() is not None)
        assert process.poll() is None, process.streams[1].read_text()
        return process

    def finish(self, process, status=0, timeout=120):
        process.wait(timeout)
        process.out, process.err = (stream.read_text() for stream in process.streams)
        assert "Traceback" not in process.err
        assert process.poll() == status, process.out[-5_000:] + process.err
        return process

    def __call__(self, *args, status=0, **env):
        return self.finish(self.start(*args, **env), status)

    def json(self, *args, status=0, **env):
        return json.loads(self(*args, "--json", status=status, **env).out)

    def coordinator(self):
        """The local stack's address and token. A client costs far less than a command."""
        home = Home(self.folder / "home")
        return home.read_state().url, home.token.read_text()

    def stack(self):
        """The processes that this shell's commands have started, without a forked command."""
        found = list(forked_for(self.env["WAVELEASE_HOME"]))
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("WAVELEASE_HOME") == self.env["WAVELEASE_HOME"]:
                    found.append(process)
        return found

    def close(self):
        for process in self._started:
            kill(process)
        until(lambda: not self.stack())


class InProcess(Shell):
    """For a command that starts no process, and whose words are all that matters."""

    def __init__(self, folder, capsys):
        super().__init__(folder)
        self._capsys = capsys

    def __call__(self, *args, status=0, **env):
        with (
            chdir(self.folder),
            patch.dict(os.environ, self.env | env, clear=True),
            patch.object(sys, "argv", ["wavelease", *map(str, args)]),
            patch("signal.signal"),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        said = self._capsys.readouterr()
        assert (ended.value.code or 0) == status, said.err
        return said
