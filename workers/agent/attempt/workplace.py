"""Where an attempt's commands run: its folder, its variables, its ports, and `setup`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from wavelease.api.wire import Assignment
from wavelease.base.tracing import span
from wavelease.base.variables import PROXIES
from wavelease.git.repository import local_folder
from wavelease.harness import Installation
from workers.agent.attempt import commit_hooks, saving
from workers.agent.attempt.commands import Commands
from workers.agent.attempt.disk import Writer
from workers.agent.attempt.environment import credentials, environment, offered_secrets
from workers.agent.attempt.exit_status import require_success
from workers.agent.attempt.host import Host
from workers.agent.attempt.slot import Slot
from workers.agent.attempt.state import AttemptState
from workers.agent.checkout.change.reading import Snapshot
from workers.agent.checkout.checkout import Checkout
from workers.agent.checkout.restoring import Restored
from workers.agent.confinement.enforcer import Workspace
from workers.agent.confinement.places import registry_logins, working_trees
from workers.agent.ending import Ending, Stop
from workers.agent.isolation import search_paths
from workers.agent.isolation.neighbours import TAKE_TURNS, Clash, Neighbours
from workers.agent.isolation.ports import claim_ports
from workers.folders import emptied, remove
from workers.git.mirror import abandon, impatient

_MOST_TURNS = 4


class Workplace:
    def __init__(
        self,
        host: Host,
        slot: Slot,
        task: Assignment,
        stop: Stop,
        state: AttemptState,
        installation: Installation | None,
        borrowed: ExitStack,
        writer: Writer,
    ) -> None:
        """What it takes from the host is given back when `borrowed` is closed."""
        self.files = slot.attempt_files
        self.folder = self.files / "scratch"
        self.checkout: Checkout | None = None
        self.restored = Restored()
        self._host = host
        self._slot = slot
        self._task = task
        self._stop = stop
        self._state = state
        self._installation = installation
        self._borrowed = borrowed
        self._writer = writer
        self._ports = borrowed.enter_context(claim_ports())
        self._workspace = Workspace(self.folder, self.files)
        self._env: dict[str, str] = {}
        repository = task.source.location if task.source else task.run_key
        words = filter(None, [task.setup, task.command, task.verify, *task.env.values()])
        self.neighbours = Neighbours(self._ports, repository, task.setup or "", "\n".join(words))
        borrowed.callback(self.neighbours.close)

    def set_up(self, setup_error: str | None = None) -> Commands:
        """From nothing. `setup_error` says why earlier work is to be left out."""
        turns_left, last = _MOST_TURNS, self._task.context.previous_attempt
        if last and TAKE_TURNS in (last.error or ""):
            # Or two that were deferred together would come back together.
            self.neighbours.await_turn(Clash(set()), self._stop)
        while True:
            with span("checkout"):
                self._prepare(setup_error)
            try:
                return self._start()
            except Clash as clash:
                turns_left = self._await_turn(clash, turns_left)

    def verify(self, command: str, snapshot: Snapshot | None, agents: Commands) -> None:
        """On the tree that lands, and what `setup` makes of it. It ends the `agents` processes."""
        turns_left = _MOST_TURNS
        while True:
            try:
                with self._as_it_lands(snapshot, agents) as commands:
                    self._require("verify", self.check(commands, command))
                return
            except Clash as clash:
                if snapshot is None:
                    raise
                turns_left = self._await_turn(clash, turns_left)

    def commit(self, snapshot: Snapshot, message: str, agents: Commands) -> tuple[Snapshot, str]:
        """The change and its message, as the repository's hooks leave them."""
        assert self.checkout is not None
        env = commit_hooks.variables(self.checkout.mirror.location, self.files, message)
        with self._as_it_lands(snapshot, agents) as commands:
            status = commands.run(commit_hooks.SCRIPT, env)
            require_success("the repository's commit hook", status, self._state.log.tail)
            result = self.run_unseen(commands, commit_hooks.RESULT, b"")
            self._stop.check()
            tree, _, message = (result or f"{snapshot.tree}\n{message}").partition("\n")
            if tree != snapshot.tree:
                edited = self.checkout.snapshot(partial(self.run_unseen, commands))
                snapshot = replace(edited, set_aside=snapshot.set_aside)
        return snapshot, message

    def check(self, commands: Commands, command: str) -> int:
        with self.neighbours.watching():
            return commands.run(command)

    def run_unseen(self, commands: Commands, command: str, given: bytes) -> str | None:
        """A command of the worker's own, inside the attempt. Its output, unless it failed."""
        (stdin := self.files / "input").write_bytes(given)
        output: list[str] = []
        try:
            status = commands.run(command, stdin=stdin, result=output.append, logged=False)
        except Ending:
            return None
        return None if status else "".join(output)

    def denials(self) -> str:
        """What its commands were refused, with the remedies."""
        return self._state.denials.explained(self._host.enforcer, self._workspace)

    def tidy(self) -> None:
        remove(self.files)
        if self.checkout:
            self.checkout.remove_copies()

    @contextmanager
    def _as_it_lands(self, snapshot: Snapshot | None, agents: Commands) -> Iterator[Commands]:
        if not (snapshot and self.checkout):
            yield agents
            return
        agents.close()
        with self.checkout.as_it_lands(snapshot, saving.title(self._task)):
            self._copy_in()
            commands = self._start("setup, run again on the change,")
            try:
                yield commands
            finally:
                commands.close()

    def _await_turn(self, clash: Clash, turns_left: int) -> int:
        if not turns_left:
            raise clash
        self._state.log.remark(str(clash))
        self.neighbours.await_turn(clash, self._stop)
        return turns_left - 1

    def _prepare(self, setup_error: str | None) -> None:
        host, task, files = self._host, self._task, emptied(self.files)
        (report := self._slot.report_file).touch()
        (context := files / "context.json").write_text(
            task.context.model_dump_json(indent=2), encoding="utf-8"
        )
        own = {
            "WAVELEASE_CONTEXT": str(context),
            "WAVELEASE_REPORT": str(report),
            "WAVELEASE_SLOT": str(self._ports.slot),
            "WAVELEASE_PORT": str(self._ports.first),
        }
        env, history = environment(host.settings, host.variables, task, own), []
        if task.source:
            borrowing = host.mirrors.borrow(host.tenant, task.source.location)
            mirror = self._borrowed.enter_context(borrowing)
            abandon.set(lambda: self._stop.older_than(0))
            impatient.set(True)  # Nothing is spent yet, and its slot could serve another run.
            self.checkout, self.restored = self._slot.check_out(
                mirror, task, setup_error, self._state.secrets
            )
            self.folder, history = self.checkout.folder, [self.checkout.objects]
            saving.send_leftovers(mirror)
            env = search_paths.toward_checkout(
                env, task.source, self.folder, mirror.folder, files / "python"
            )
            self._copy_in()
            self._writer.has_its_checkout()
        else:
            emptied(self.folder)
        self._learn_secrets()
        logins = self._installation.login_files if self._installation else ()
        self._workspace = Workspace(
            self.folder, files, [report], history, self._originals(), logins
        )
        added = host.enforcer.prepare(self._workspace).items()
        chosen = {*task.env, *host.settings.pass_env}
        self._env = {
            **search_paths.with_path(env, self.folder, task.path),
            **self._way_to_coordinator(),
            **{name: value for name, value in added if name not in chosen},
        }

    def _originals(self) -> list[Path]:
        source = self._task.source
        if not (source and (git_folder := local_folder(source.location))):
            return []
        places = (git_folder, source.working_tree, *working_trees(git_folder))
        return [Path(place) for place in places if place]

    def _learn_secrets(self) -> None:
        host, task, secrets = self._host, self._task, self._state.secrets
        offered = offered_secrets(host.settings, host.variables)
        secrets.add_variables({name: offered[name] for name in task.secrets})
        if task.source and task.source.working_tree:
            secrets.add_copies(Path(task.source.working_tree), task.copy_files)
        if self._installation:
            secrets.add_variables(credentials(self._installation.env), are_logins=True)
            secrets.add_logins(self._installation.login_files)
        proxies = {name: value for name, value in host.variables.items() if name in PROXIES}
        secrets.add_variables({name: url for name, url in proxies.items() if "@" in url})
        secrets.add_logins(registry_logins(host.variables))

    def _way_to_coordinator(self) -> dict[str, str]:
        url, token, secrets = self._host.relay.coordinator, self._task.token, self._state.secrets
        if secrets:
            url, token = self._borrowed.enter_context(
                self._host.relay.serving(token, secrets.redact)
            )
            secrets.mask.add([token])
        return {"WAVELEASE_URL": url, "WAVELEASE_TOKEN": token}

    def _copy_in(self) -> None:
        source, files = self._task.source, self._task.copy_files
        if self.checkout and files and source and source.working_tree:
            self.checkout.copy_in(Path(source.working_tree), files)

    def _start(self, what: str = "setup") -> Commands:
        guard = self._slot.guard(self._host.enforcer.around_guard())
        self.neighbours.introduce(guard.pid)
        commands = Commands(
            guard, self._stop, self._state, self._workspace, self._env, self._host.enforcer
        )
        try:
            if self._task.setup:
                if self.checkout:
                    self.checkout.before_setup()
                with span("setup"):
                    self._require(what, commands.run(self._task.setup, keep=True))
                self.neighbours.after_setup()
                if self.checkout:
                    self.checkout.note_setup()
        except Exception:
            commands.close()
            raise
        return commands

    def _require(self, what: str, status: int) -> None:
        if status:
            self.neighbours.explain(self._state.log.tail)
        require_success(what, status, self._state.log.tail, plans_own=what in ("setup", "verify"))
