"""The tutorial's commands, as they are printed, with a real CLI and a scripted model."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.fleet import WAVELEASE
from tests.support.model_wire import Say, Shell
from tests.support.repos import Repo
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"
UNTIL_TOLD = """until python3 -c "
import os, urllib.request as web
token = {'authorization': 'Bearer ' + os.environ['WAVELEASE_TOKEN']}
request = web.Request(os.environ['WAVELEASE_URL'] + '/api/v1/attempt/context', None, token)
assert b'digits' in web.urlopen(request).read()"; do sleep 0.2; done"""


def write(expression, message):
    code = f"import re\n\ndef slug(title):\n    return {expression}\n"
    return Shell(f"cat > slug.py <<'END'\n{code}END\ngit commit -qam '{message}'")


def test_the_tutorial(agents, model, shell):
    plain = r're.sub(r"[^\w-]", "", title.lower().replace(" ", "-"))'
    model.script("task", Shell(UNTIL_TOLD), write(plain, "feat: drop punctuation"), Say("Done."))
    collapsed = write(f're.sub("-+", "-", {plain})', "fix: collapse dashes")
    model.script("task-follow-up-1", collapsed, Say("Done."))
    identity = "[user]\nname = Reader\nemail = reader@example.com\n"
    Path(shell.env["HOME"], ".gitconfig").write_text(identity)
    env = shell.env | agents.environment("claude")
    env["PATH"] = f"{Path(WAVELEASE).parent}:{env['PATH']}"

    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", TUTORIAL.read_text()))
    done = subprocess.run(
        ["bash", "-ec", script], cwd=shell.folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    repo = Repo(shell.folder / "slugs")
    assert repo.git("log", "--format=%an: %s").split("\n") == [
        "Reader: feat: drop punctuation",
        "Reader: docs: add a README",
        "Reader: feat: make slugs",
    ]
    assert ('"-+"' in repo.read("main", "slug.py"), repo.git("status", "-s")) == (True, "")
    assert set(repo.git("log", "--branches", "--format=%an").split()) == {"Reader"}
    assert agents.told("task-follow-up-1").count("Keep digits and underscores.") == 1
    assert re.search(r"landed +\$0\.\d+", done.stdout)
    until(lambda: not shell.stack())
