"""What becomes of a planner's drafts."""

import json
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from wavelease.api.report import RunStatus
from wavelease.cli.planning import drafting as cli
from wavelease.cli.planning.plan_output import put_out, require_free
from wavelease.errors import WaveleaseError
from wavelease.plan import drafting, loader
from wavelease.plan.model import Roster


def test_a_drafted_command_is_written_as_it_was_given():
    command = "cat > Makefile <<E\nall:\n\techo  \nE"
    tasks = [{"alias": "a", "run": command, "writes": ["Makefile"]}]
    judged = drafting.judge(json.dumps({"tasks": tasks}), "Build", ".", Roster())
    assert loader.load(judged.text.encode()).tasks[0].run == command


def test_a_valid_draft_is_not_given_up_for_a_later_one_that_is_not(monkeypatch):
    def draft(_planner, _session, alias, _brief, _usd):
        task = {"alias": alias, "description": "Do", "depends_on": ["gone"] * (alias != "draft-1")}
        return SimpleNamespace(
            status=RunStatus.COMPLETED,
            tasks=[SimpleNamespace(result=json.dumps({"tasks": [task]}))],
            spend=SimpleNamespace(charged_usd=1),
        )

    monkeypatch.setattr(cli, "Session", nullcontext)
    monkeypatch.setattr(cli.roster_file, "read", lambda *_: None)
    monkeypatch.setattr(cli.Planner, "draft", draft)
    judged = cli.best_draft(cli.Planner("Build", ".", None, None), 5, ".")
    assert ("alias: draft-1" in judged.text, judged.errors) == (True, [])


def test_a_plan_that_cannot_be_saved_is_printed(tmp_path, capsys):
    with pytest.raises(WaveleaseError, match="is a folder"):
        require_free(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(WaveleaseError, match="Cannot write"):
        put_out("tasks: []\n", tmp_path / "file" / "plan.yaml")
    assert capsys.readouterr().out == "tasks: []\n"
