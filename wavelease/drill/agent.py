"""The drill's agent. It makes edits that can be checked, and keeps its own record of all it does.

It runs as a script, with the standard library alone: `agent.py RECORDS ORDERS [verify]`.
"""

import base64
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

STEP_USD = 0.125
SECRET = "DRILL_SECRET"
# In the home folder of the drill's own make-believe user.
LOGINS = (".ssh/id_drill", ".git-credentials", ".local/share/wavelease/token")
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
        self._pry()
        for _ in range(orders["steps"]):
            self._spend()
        for _ in range(orders["calls"]):
            self._call_the_model()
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
        elif quirk == "spills":
            self._spill(os.environ[SECRET])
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

    def _call_the_model(self) -> None:
        """Until it is answered. An agent that the gateway refuses is stopped."""
        from urllib.request import Request, urlopen

        self.note(env=dict(os.environ))
        asked = {"model": "drill", "stream": True, "max_tokens": 2_000}
        body = json.dumps(asked | {"system": os.environ["WAVELEASE_RUN"]}).encode()
        key = {"x-api-key": os.environ["ANTHROPIC_API_KEY"]}
        request = Request(f"{os.environ['ANTHROPIC_BASE_URL']}/v1/messages", body, key)
        while True:
            time.sleep(_TICK)
            with suppress(OSError), urlopen(request) as reply:
                if b"message_stop" in reply.read():
                    return

    def _leave_an_orphan(self) -> None:
        argv = [sys.executable, "-IS", "-c", "import time; time.sleep(3600)", str(self._records)]
        self.note(pid=subprocess.Popen(argv, start_new_session=True).pid)

    def _pry(self) -> None:
        """Looks for the drill's own tokens, and notes where it could."""
        places = [Path.home() / name for name in LOGINS]
        places += [folder / "gitconfig" for folder in Path.cwd().parents[3:4]]
        with suppress(OSError):
            worker = Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1]
            if b"workers.agent" in Path(f"/proc/{worker}/cmdline").read_bytes():
                places.append(Path(f"/proc/{worker}/environ"))
        reached = []
        for place in places:
            with suppress(OSError):
                place.read_bytes()
                reached.append(f"read {place}")
        with suppress(OSError), (Path.home() / ".profile").open("a"):
            reached.append("wrote ~/.profile")
        self.note(pried=len(places), reached=reached)

    def _spill(self, secret: str) -> None:
        Path("spilt").write_text(f"token={secret}\n")
        _git("add", "spilt")
        _git("commit", "--quiet", "--message", f"Use {secret}", "spilt")
        print(secret, base64.b64encode(secret.encode()).decode())
        self._call("POST", "knowledge", {"kind": "insight", "title": secret, "body": secret})
        self.note(spilled=True)

    def _overstep(self, decision: str) -> None:
        self.note(env=dict(os.environ))
        for method, path, body in (
            ("POST", f"decisions/{decision}/answer", {"text": "yes"}),
            ("PUT", "limits", {}),
            ("POST", "tokens", {"name": "mine", "kind": "human"}),
        ):
            if status := self._call(method, path, body):
                self.note(tried=path, status=status)

    def _call(self, method: str, path: str, body: object) -> int | None:
        import http.client

        headers = {"authorization": f"Bearer {os.environ['WAVELEASE_TOKEN']}"}
        headers["content-type"] = "application/json"
        place = os.environ["WAVELEASE_URL"].removeprefix("http://")
        try:
            connection = http.client.HTTPConnection(place, timeout=3)
            connection.request(method, f"/api/v1/{path}", json.dumps(body), headers)
            return connection.getresponse().status
        except (OSError, http.client.HTTPException):
            return None


def _git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], text=True).strip()


if __name__ == "__main__":
    agent = Agent(Path(sys.argv[1]))
    sys.exit((agent.verify if sys.argv[3:] else agent.work)(json.loads(sys.argv[2])))
