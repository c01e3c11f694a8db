"""Hands an agent the messages that people have sent to its task, between two of its steps.

An agent's CLI runs this after tools: `python -I message_hook.py ATTEMPT_ID FILE`. The file lists
those that the agent has been given. Like the edit hook, this imports only the standard library.
"""

import fcntl
import json
import os
import re
import sys
import urllib.request

# In characters. The CLIs shorten more, so the rest waits for the next step.
_ROOM = 9_000


def exchange(attempt_id: str, heard: list[str]) -> dict[str, str]:
    """Says which the agent has been given. Returns the words of the others, by id."""
    url, token = os.environ["WAVELEASE_URL"].rstrip("/"), os.environ["WAVELEASE_TOKEN"]
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
    body = json.dumps({"message_ids": heard}).encode()
    request = urllib.request.Request(f"{url}/api/v1/attempts/{attempt_id}/messages", body, headers)
    local = re.match(r"http://(127\.0\.0\.1|localhost|\[::1\])[:/]", f"{url}/")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({} if local else None))
    try:
        with opener.open(request, timeout=5) as reply:
            messages = json.load(reply)["messages"]
    except OSError:
        return {}  # An agent works on while the coordinator is away.
    return {one["message_id"]: one["words"] for one in messages if one["message_id"] not in heard}


def hand_over(attempt_id: str, record: str, event: str) -> None:
    with open(record, "a+") as file:  # noqa: PTH123
        fcntl.flock(file, fcntl.LOCK_EX)  # Tools run side by side, each with its hook.
        file.seek(0)
        heard, given = file.read().split(), dict[str, str]()
        for id_, words in exchange(attempt_id, heard).items():
            if given and sum(map(len, given.values())) + len(words) > _ROOM:
                break
            given[id_] = words
        if given:
            said = {"hookEventName": event, "additionalContext": "\n\n".join(given.values())}
            print(json.dumps({"hookSpecificOutput": said}), flush=True)
            print(*given, file=file, flush=True)
            exchange(attempt_id, [*given])


if __name__ == "__main__":
    call = json.loads(sys.stdin.buffer.read())
    if not call.get("agent_id"):  # A sub-agent's steps run the hooks too.
        hand_over(sys.argv[1], sys.argv[2], call["hook_event_name"])
