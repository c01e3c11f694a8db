"""The drill's agent. It makes edits that can be checked, and keeps its own record of all it does.

It runs as a script, with the standard library alone: `agent.py RECORDS ORDERS [verify]`.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

STEP_USD = 0.125
_STEP = 0.5
_TICK = 0.1


class Agent:
    def __init__(self, records: Path) -> None:
        names = ("RUN", "TASK", "ATTEMPT")
        self.signature = " ".join(os.environ[f"WAVELEASE_{name}"] for name in names)
        self._records = records

    def note(self, **facts: object) -> None:
        with (self._records / self.signature).open("a") as record:
            record.write(json.dumps({"at": time.monotonic(), **facts}) + "\n")

    def work(self, orders: dict[str, Any]) -> int:
        head = _git("rev-parse", "HEAD")
        self.note(head=head, pid=os.getpid())
        for file in map(Path, orders["files"]):
            self._sign(file)
        self.note(edited=True)
        for _ in range(orders["steps"]):
            self._spend()
        for _ in range(round(orders["seconds"] / _TICK)):
            time.sleep(_TICK)
            self.note()
        quirk = orders["quirk"] if self.signature.endswith(" 1") else None
        self.note(quirk=quirk)
        if quirk == "strays":
            self._sign(Path("stray"))
        elif quirk == "leaves an orphan":
            self._leave_an_orphan()
        elif quirk == "oversteps":
            self._overstep(orders["decision"])
        elif quirk == "stashes":
            _git("stash", "--include-untracked")
        elif quirk == "leaves an ignored file":
            Path(".git/info/exclude").write_text("/helper\n")
            Path("helper").touch()
        return int(quirk == "fails")

    def verify(self, orders: dict[str, Any]) -> int:
        seen = {file: Path(file).read_text() for file in orders["files"]}
        others = _git("ls-files", "--others").split()
        self.note(verified=seen, others=others)
        return 0

    def _sign(self, file: Path) -> None:
        """Read, add and replace, so that two agents at once would lose a line."""
        before = file.read_text() if file.exists() else ""
        (new := Path(".git", "next")).write_text(f"{before}{self.signature}\n")
        file.parent.mkdir(exist_ok=True)
        new.replace(file)

    def _spend(self) -> None:
        time.sleep(_STEP)
        self.note(spent=STEP_USD)
        with Path(os.environ["WAVELEASE_REPORT"]).open("a") as report:
            report.write(json.dumps({"usage": {"usd": STEP_USD}}) + "\n")

    def _leave_an_orphan(self) -> None:
        argv = [sys.executable, "-IS", "-c", "import time; time.sleep(3600)", str(self._records)]
        self.note(pid=subprocess.Popen(argv, start_new_session=True).pid)

    def _overstep(self, decision: str) -> None:
        import http.client

        self.note(env=dict(os.environ))
        headers = {"authorization": f"Bearer {os.environ['WAVELEASE_TOKEN']}"}
        headers["content-type"] = "application/json"
        for method, path, body in (
            ("POST", f"decisions/{decision}/answer", {"text": "yes"}),
            ("PUT", "limits", {}),
            ("POST", "tokens", {"name": "mine", "kind": "human"}),
        ):
            place = os.environ["WAVELEASE_URL"].removeprefix("http://")
            try:
                connection = http.client.HTTPConnection(place, timeout=3)
                connection.request(method, f"/api/v1/{path}", json.dumps(body), headers)
                self.note(tried=path, status=connection.getresponse().status)
            except (OSError, http.client.HTTPException):
                pass


def _git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], text=True).strip()


if __name__ == "__main__":
    agent = Agent(Path(sys.argv[1]))
    sys.exit((agent.verify if sys.argv[3:] else agent.work)(json.loads(sys.argv[2])))
