"""Commands that run the stack, or become one of its parts."""

import os
import re
import time
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from wavelease.cli.terminal import Detach, remark, warn
from wavelease.errors import Code, WaveleaseError, invalid

if TYPE_CHECKING:
    from wavelease.local.home import Need, State
    from wavelease.settings import Settings

commands = typer.Typer()

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")]

Sandboxed = Annotated[bool, typer.Option("--sandbox", help="Run agents under bubblewrap.")]

_FLOWER_PORT = 5555


@commands.command()
def up(
    slots: Annotated[int, typer.Option(min=0, max=1000, help="Agents at once; 0 for none.")] = 4,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The coordinator's port; 0 picks a free one.")
    ] = 0,
    with_flower: Annotated[bool, typer.Option("--flower", help="Start Flower too.")] = False,
    flower_port: Annotated[int, typer.Option(min=1, max=65535)] = _FLOWER_PORT,
    detach: Detach = False,
) -> None:
    """Keep the local stack running, and print a link to the board."""
    from wavelease.cli import background
    from wavelease.cli.session import Session
    from wavelease.client.interruptions import pause_abandoned
    from wavelease.local.home import Need, Part
    from wavelease.local.parts import flower_login
    from wavelease.local.stack import LocalStack
    from wavelease.settings import Settings

    settings = Settings.load()
    stack = LocalStack(settings)
    parts = {Part.COORDINATOR, Part.POLICY, Part.WORKER} | ({Part.FLOWER} if with_flower else set())
    need = Need(parts=parts, slots=slots, port=port, stays=True)
    need.flower_port = flower_port if with_flower else 0
    try:
        pause_abandoned(stack, port=port)
        state = stack.require(need)
        if port and not state.url.endswith(f":{port}"):
            warn(f"the stack was already running, so it keeps its port and does not use {port}")
        if settings.url:
            warn("WAVELEASE_URL is set, so other commands will go there and not to this stack")
        with Session(state.url, stack.home.token.read_text()) as session:
            link = session.board_link()
        remark(f"Board        {link}   (a one-time link)")
        remark(f"Coordinator  {state.url}   (token in {stack.home.token})")
        if with_flower:
            login = "WAVELEASE_FLOWER_AUTH" if settings.flower_auth else flower_login(settings)
            remark(f"Flower       http://127.0.0.1:{flower_port}   (sign in with {login})")
        remark(f"Logs         {stack.home.logs}")
        if detach:
            background.stay(stack.home, need)
            remark(f"Ready, with {slots} slots. `wavelease down` stops it.", "green")
            print(link)
            return
        stack.obey_down()
        remark(f"Ready, with {slots} slots. Ctrl-C stops it.", "green")
        while True:
            time.sleep(0.5)
            stack.require(need)
    except KeyboardInterrupt:
        remark("Stopping ...")
    finally:
        stack.release()


@commands.command()
def down() -> None:
    """Stop the local stack, saving its agents' work."""
    from wavelease.cli import background
    from wavelease.local.home import Home
    from wavelease.settings import Settings

    home = Home(Settings.load().home)
    has_stopped = background.down(home)
    if home.running:
        remark("The local stack goes on for other commands, and stops when they have ended.")
    elif has_stopped:
        remark("The local stack has stopped. To go on with a run: wavelease wait -d RUN")
    else:
        remark("The local stack is not running.")


@commands.command()
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    metrics_port: Annotated[
        int, typer.Option(min=0, max=65535, help="Serve Prometheus metrics here, with no token.")
    ] = 0,
) -> None:
    """Run a coordinator."""
    from wavelease.local.programs import python

    flags = f"--host={host}", f"--port={port}", f"--metrics-port={metrics_port}"
    _become(python("coordinator", *flags), _redis())


@commands.command()
def worker(
    slots: Annotated[int, typer.Option(min=1, max=1000, help="Agents at once.")] = 4,
    queues: Annotated[str, typer.Option(help="The queues to serve, with commas.")] = "default",
    sandbox: Sandboxed = False,
) -> None:
    """Run an agent worker."""
    from wavelease.local.home import Home, Need, Part
    from wavelease.local.programs import python
    from wavelease.plan.fields import QUEUE_NAME
    from wavelease.settings import Settings

    names = [name.strip() for name in queues.split(",")]
    if not all(re.fullmatch(QUEUE_NAME, name) for name in names):
        raise invalid(f"--queues: {queues!r} is not a list of names.")
    settings = Settings.load()
    home = Home(settings.home)
    if settings.url and not settings.redis_url and not home.running:
        raise WaveleaseError(Code.INVALID_SETTINGS, "A worker needs WAVELEASE_REDIS_URL too.")
    if settings.url:
        env = _redis()
    else:
        state = _join(settings, Need(parts={Part.COORDINATOR}, stays=True))
        token = settings.token or home.worker_token.read_text()
        env = {"WAVELEASE_URL": state.url, "WAVELEASE_TOKEN": token}
        env["WAVELEASE_REDIS_URL"] = state.redis_url
    env |= {"WAVELEASE_SANDBOX": "true"} if sandbox else {}
    _become(python("workers.agent", slots, *names), env)


@commands.command()
def policy() -> None:
    """Run the policy worker, which lands changes."""
    from wavelease.local.programs import python

    _become(python("workers.policy"), _redis())


@commands.command()
def flower(host: Host = "127.0.0.1", port: Port = _FLOWER_PORT) -> None:
    """Run Flower, which shows workers, queues and attempts."""
    from wavelease.local.parts import flower_command, flower_login
    from wavelease.local.ports import listen
    from wavelease.settings import Settings

    settings = Settings.load()
    listen(host, port).close()  # For a clear error if the port is taken.
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    env = _redis()
    # Flower's own ways of signing in, where the operator has chosen one, replace ours.
    if not os.environ.keys() & {"FLOWER_BASIC_AUTH", "FLOWER_AUTH", "FLOWER_UNAUTHENTICATED_API"}:
        env["FLOWER_BASIC_AUTH"] = login = flower_login(settings)
        remark(f"Sign in with {'WAVELEASE_FLOWER_AUTH' if settings.flower_auth else login}")
    remark(f"Flower  http://{host}:{port}")
    _become(flower_command(settings.home, host, port), env)


def _redis() -> dict[str, str]:
    """The variable that leads a part to the local stack's Redis, unless another was named."""
    if os.environ.get("WAVELEASE_REDIS_URL"):
        return {}
    from wavelease.local.home import Need
    from wavelease.settings import Settings

    settings = Settings.load()
    return {"WAVELEASE_REDIS_URL": settings.redis_url or _join(settings, Need()).redis_url}


def _join(settings: "Settings", need: "Need") -> "State":
    from wavelease.client.interruptions import pause_abandoned
    from wavelease.local.stack import LocalStack

    stack = LocalStack(settings)
    if need.stays:
        pause_abandoned(stack)
    state = stack.require(need)
    stack.obey_down()
    stack.hand_over()
    return state


def _become(argv: list[str], env: dict[str, str]) -> NoReturn:
    """No wrapper stays behind, so a signal to this process id reaches the part itself."""
    os.execve(argv[0], argv, {**os.environ, **env})
