"""Workers whose harnesses are the real CLIs, pointed at the scripted model with a dummy key."""

import json
import secrets

from tests.support.fleet import kill
from tests.support.scripted_model import KEY


def engineer(alias, writes=None, after=(), **fields):
    writes = [alias] if writes is None else writes
    return {
        "alias": alias,
        "description": f"Do {alias}.",
        "writes": writes,
        "depends_on": list(after),
        **fields,
    }


def reviewer(alias, *after, **fields):
    return {"alias": alias, "agent": "reviewer", "depends_on": list(after), "passes": 1, **fields}


def no_way_out(model):
    proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), model.url)
    return {**proxies, "NO_PROXY": "127.0.0.1,localhost"}


class Agents:
    """One test's tenant on a shared fleet."""

    def __init__(self, fleet, programs, model, folder):
        self.fleet = fleet
        self.programs = programs
        self.model = model
        self.folder = folder
        self._workers = []
        fleet.switch_tenant(f"t{secrets.token_hex(4)}")

    def harness(self, name, **changes):
        own = {"command": [str(self.programs / name)], "env": no_way_out(self.model)}
        if name == "codex":
            own["model"] = "gpt-5.5"  # It calls plain tools, where later ones write code to.
        if name == "opencode":
            config = {"autoupdate": False, "share": "disabled"}
            config["permission"] = {"edit": "ask"}
            off = ("MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
            own["env"] |= {f"OPENCODE_DISABLE_{what}": "1" for what in off}
            own["env"]["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
            own |= {"kind": "acp", "args": ["acp"], "model": "anthropic/claude-sonnet-4-5"}
        return own | changes

    def environment(self, harnesses, key=KEY):
        """`harnesses` is a name, or names with their settings."""
        if isinstance(harnesses, str):
            harnesses = {harnesses: self.harness(harnesses)}
        return {
            "WAVELEASE_HARNESSES": json.dumps({"claude": None, "codex": None, **harnesses}),
            "ANTHROPIC_API_KEY": key,
            "ANTHROPIC_BASE_URL": self.model.url,
            "OPENAI_API_KEY": key,
            "OPENAI_BASE_URL": f"{self.model.url}/v1",
        }

    def worker(self, harnesses, *flags, key=KEY, slots=2, on_the_same_machine=False, **env):
        """By default each is on a machine of its own, as far as files go."""
        home = self.folder / f"machine-{0 if on_the_same_machine else len(self._workers)}"
        home.mkdir(exist_ok=True)
        own = {"HOME": str(home), "WAVELEASE_HOME": str(home / "wavelease")}
        env = own | self.environment(harnesses, key) | env
        self._workers.append(self.fleet.start_worker(slots, "default", *flags, **env))
        return self._workers[-1]

    def told(self, alias, call=-1):
        """All that the model had been sent by that call."""
        return json.dumps(json.loads(self.model.requests[alias][call]), ensure_ascii=False)

    def close(self):
        for run in self.fleet.client.runs(status=["running", "paused"]).items:
            self.fleet.client.cancel(run.run_id)
        for worker in self._workers:
            kill(worker)
        for run in self.fleet.client.runs().items:
            for task in self.fleet.client.status(run.run_id).tasks:
                print(task.alias, task.waiting_on, [(a.outcome, a.error) for a in task.attempts])
                for attempt in task.attempts:
                    print(
                        self.fleet.client.log(run.run_id, task.alias, attempt=attempt.number).text
                    )
