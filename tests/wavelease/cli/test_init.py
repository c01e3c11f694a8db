import json
import tomllib

import pytest

from tests.support.repos import Repo
from wavelease import Plan, WaveleaseError
from wavelease.base import commented_json
from wavelease.editors import registration

FILES = {".mcp.json", ".cursor/mcp.json", ".codex/config.toml", "plan.yaml"}
FILES |= {".claude/commands/director.md", ".claude/settings.local.json"}
THEIRS = {"mcpServers": {"db": {"command": "db-mcp"}}, "note": "é"}


@pytest.fixture
def project(cli, repo):
    cli.folder = repo.path
    return repo.path


def test_init_writes_a_plan_and_registers_its_servers_with_no_token(cli, project):
    cli("init", WAVELEASE_URL="http://127.0.0.1:1", WAVELEASE_TOKEN="wl_secret")
    untracked = Repo(project).git("ls-files", "--others").split()
    assert set(untracked) == FILES
    assert not any("wl_secret" in (project / name).read_text() for name in FILES)
    assert Plan.from_file(project / "plan.yaml").tasks
    claude, cursor = (
        json.loads((project / n).read_text()) for n in (".mcp.json", ".cursor/mcp.json")
    )
    codex = tomllib.loads((project / ".codex/config.toml").read_text())
    for servers in (claude["mcpServers"], cursor["mcpServers"], codex["mcp_servers"]):
        assert "coordinator" in servers["wavelease"]["args"]
        assert "director" in servers["wavelease-director"]["args"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_init_merges_into_what_is_there_and_can_be_repeated(cli, project, encoding):
    (project / ".codex").mkdir()
    theirs = json.dumps(THEIRS, indent=4, ensure_ascii=False)
    settings = '# Mine.\r\nmodel = "x"\r\n\r\n[mcp_servers.wavelease]\r\ncommand = "own"\r\n'
    (project / ".codex/config.toml").write_bytes(settings.encode(encoding))
    (project / ".mcp.json").write_bytes(theirs.encode(encoding))
    (project / "plan.yaml").write_text("mine")
    cli("init")
    merged = json.loads((project / ".mcp.json").read_text())
    assert list(merged["mcpServers"]) == [
        "db",
        "wavelease",
        "wavelease-director",
        "wavelease-program",
    ]
    assert (merged["note"], (project / "plan.yaml").read_text()) == ("é", "mine")
    codex = (project / ".codex/config.toml").read_bytes().decode()
    assert codex.startswith(settings)
    assert list(tomllib.loads(codex)["mcp_servers"]) == [
        "wavelease",
        "wavelease-director",
        "wavelease-program",
    ]
    assert "Wrote" not in cli("init").err


def test_one_file_that_cannot_be_read_leaves_all_as_they_were(cli, project):
    (project / ".cursor").mkdir()
    (project / ".cursor/mcp.json").write_text('{"mcpServers": {}  // Mine.\n"a": 1}')
    refusal = cli("init", status=2).err
    assert all(words in refusal for words in (".cursor/mcp.json", "line 2", "not valid JSON"))
    assert Repo(project).git("ls-files", "--others").split() == [".cursor/mcp.json"]


@pytest.mark.slow
def test_director_says_when_there_is_no_claude_code(shell):
    assert "Claude Code is not installed" in shell("director", status=1).err


@pytest.mark.parametrize(
    "settings",
    [
        'mcp_servers.db.command = "db"\nmodel = "x"',
        'mcp_servers.db.command = "db"\nmcp_servers.db.args = []\nmodel = "x"\n',
        'mcp_servers = { db = { command = "db" } }  # Mine.\nmodel = "x"\n',
        '[mcp_servers]\n# Mine.\n[profiles.fast]\nmodel = "x"\n',
    ],
)
def test_codex_settings_keep_their_meaning_however_they_are_written(tmp_path, settings):
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex/config.toml").write_text(settings)
    written = registration.edits(tmp_path, tmp_path)[3].content.decode()
    merged = tomllib.loads(written)
    for name in registration.SERVERS:
        assert merged["mcp_servers"].pop(name)["tool_timeout_sec"]
    assert merged == tomllib.loads(settings)
    assert ("# Mine." in written) == ("# Mine." in settings)


def test_a_file_that_two_editors_share_gets_what_both_understand(cli, project):
    (project / ".mcp.json").write_text(json.dumps(THEIRS))
    (project / ".cursor").mkdir()
    (project / ".cursor/mcp.json").symlink_to("../.mcp.json")
    cli("init")
    assert (project / ".cursor/mcp.json").is_symlink()
    servers = json.loads((project / ".mcp.json").read_text())["mcpServers"]
    assert servers["wavelease"]["args"][-2:] == ["mcp", "coordinator"]


def test_init_keeps_the_comments_and_layout_of_a_json_file(cli, project):
    head = '// Ours.\r\n{\r\n\t"mcpServers": {\r\n\t\t"db": {"url": "http://a/*b*/"}'
    tail = "\r\n\t}\r\n\t/* The end, } */\r\n}\r\n"
    (project / ".mcp.json").write_bytes(f"{head} // Café.{tail}".encode())
    cli("init")
    written = (project / ".mcp.json").read_bytes().decode()
    assert written.startswith(f'{head}, // Café.\r\n\t\t"wavelease": {{\r\n\t\t\t"command"')
    assert written.endswith(tail)
    servers = commented_json.load(written)["mcpServers"]
    assert list(servers) == ["db", "wavelease", "wavelease-director", "wavelease-program"]
    assert servers["db"] == {"url": "http://a/*b*/"}
    assert "Wrote" not in cli("init").err


@pytest.mark.parametrize("gap", ["", "\xa0", ' /* "a\xa0}, */ ', ' // "servers": {,\n'])
@pytest.mark.parametrize(
    ("form", "others", "known"),
    [
        ("_", {}, {}),
        ("_{_}_", {}, {}),
        ('{_"servers"_:_null_}', {}, {}),
        ('{"servers":_{_}_,_}', {}, {}),
        ('{"servers": {"a": 1}, "servers": {"b": [1_,_]_,_}}', {}, {"b": [1]}),
        ('{"a":_{"servers": {}}_}', {"a": {"servers": {}}}, {}),
        ('{"a": "\\",}\xa0//\\\\"_,_"servers": {"b": 1_}}', {"a": '",}\xa0//\\'}, {"b": 1}),
    ],
)
def test_json_keeps_its_meaning_wherever_its_comments_stand(form, others, known, gap):
    written = commented_json.with_members(form.replace("_", gap), "servers", {"new": {}})
    assert commented_json.load(written) == others | {"servers": known | {"new": {}}}
    assert written.count(gap.strip() or "_") == form.count("_") * bool(gap.strip())


@pytest.mark.parametrize("text", ["{,}", '{"a": [1,,]}', "{} /* Open", "{'a': 1}"])
def test_other_mistakes_in_json_are_still_refused(text):
    with pytest.raises(ValueError, match="line 1"):
        commented_json.load(text)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".mcp.json", "```json\n{}\n```\n", "Markdown code block"),
        (".codex/config.toml", "```toml\na = 1\n```\n", "Markdown code block"),
        (".codex/config.toml", "a =\xa01\n", "no-break space"),
    ],
)
def test_settings_that_were_broken_by_pasting_are_refused_with_the_cause(
    tmp_path, name, text, cause
):
    (tmp_path / ".codex").mkdir()
    (tmp_path / name).write_bytes(text.encode())
    with pytest.raises(WaveleaseError, match=cause):
        registration.edits(tmp_path, tmp_path)


def test_init_adds_its_hooks_to_a_persons_own_once(cli, project):
    own = {
        "model": "x",
        "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "mine"}]}]},
    }
    (file := project / ".claude/settings.local.json").parent.mkdir()
    file.write_text(json.dumps(own))
    cli("init")
    assert "Wrote" not in cli("init").err
    merged = json.loads(file.read_text())
    assert (merged["model"], [len(groups) for groups in merged["hooks"].values()]) == (
        "x",
        [2, 1, 1],
    )
    file.write_text('{"hooks": ["mine"]}')
    assert "not in the form" in cli("init", status=2).err
