"""What becomes of a planner's drafts."""

import json

from wavelease.plan import drafting, loader
from wavelease.plan.model import Roster


def test_a_drafted_command_is_written_as_it_was_given():
    command = "cat > Makefile <<E\nall:\n\techo  \nE"
    tasks = [{"alias": "a", "run": command, "writes": ["Makefile"]}]
    judged = drafting.judge(json.dumps({"tasks": tasks}), "Build", ".", Roster())
    assert loader.load(judged.text.encode()).tasks[0].run == command
