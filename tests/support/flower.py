"""A real Flower on a test's fleet, used through its HTTP API."""

import httpx2

from tests.support.waiting import until
from wavelease.local.parts import answers
from wavelease.local.ports import free_port


class Flower:
    def __init__(self, fleet):
        self._fleet = fleet
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self._http = httpx2.Client(base_url=self.url, auth=("ops", "pass"), trust_env=False)
        self._start()

    def _start(self):
        login = {"WAVELEASE_FLOWER_AUTH": "ops:pass"}
        self._process = self._fleet.spawn("flower", f"--port={self._port}", **login)
        until(lambda: answers(self._port, "/healthcheck"))
        until(lambda: self._http.get("/api/workers?status=1").json())  # It hears events.

    def restart(self):
        self._process.terminate()
        self._process.wait()
        self._start()

    def shows(self, search, state, words=""):
        """Waits until a search finds such a task. Returns its id."""

        def found():
            tasks = self._http.get("/api/tasks", params={"search": search}).json()
            said = {id_: f"{t['result']} {t['exception']}" for id_, t in tasks.items()}
            return [id_ for id_, t in tasks.items() if t["state"] == state and words in said[id_]]

        return until(found, timeout=45)[0]

    def terminate(self, task_id):
        self._http.post(
            f"/api/task/revoke/{task_id}", data={"terminate": "true"}
        ).raise_for_status()
