"""The steps of a script, and how each provider's API spells them for each CLI."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple


class Tokens(NamedTuple):
    input: int
    cached: int
    output: int


@dataclass
class Say:
    text: str


@dataclass
class Shell:
    command: str


@dataclass
class Write:
    """With the CLI's own edit tool."""

    path: str
    text: str


@dataclass
class Call:
    """A tool of an MCP server."""

    tool: str
    arguments: dict = field(default_factory=dict)
    server: str = "wavelease"


@dataclass
class Delegate:
    """Starts a sub-agent, which follows the script of `alias`."""

    alias: str


@dataclass
class Tool:
    """Any other tool, by the CLI's own name for it."""

    name: str
    arguments: dict


@dataclass
class Refuse:
    status: int
    message: str = "refused by the script"
    headers: dict = field(default_factory=dict)


@dataclass
class Long:
    """A reply that takes so many tokens. It is cut short where the call's limit is lower."""

    then: object
    tokens: int


@dataclass
class Raw:
    """Bytes that are sent as they are, piece by piece."""

    pieces: object
    kind: str = "text/event-stream"


def for_path(path):
    return {"messages": Anthropic, "responses": OpenAI, "completions": Chat}.get(
        path.rpartition("/")[2]
    )


def limit_of(request):
    names = ("max_tokens", "max_output_tokens", "max_completion_tokens")
    return next((request[name] for name in names if name in request), None)


def _whole(reply):
    return 200, {"content-type": "application/json"}, json.dumps(reply).encode()


def _events(events):
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return 200, {"content-type": "text/event-stream"}, body.encode()


def _error(step, kind):
    headers = {"content-type": "application/json", **step.headers}
    body = {"type": "error", "error": {"type": kind, "message": step.message}}
    return step.status, headers, json.dumps(body).encode()


class Anthropic:
    """For Claude Code and OpenCode."""

    @staticmethod
    def refusal(step):
        kinds = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
        return _error(step, kinds.get(step.status, "invalid_request_error"))

    @classmethod
    def reply(cls, request, step, usage, number, is_cut):
        if isinstance(step, Say):
            block, reason = {"type": "text", "text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": step.text}
        else:
            name, arguments = cls._tool(step, {tool["name"] for tool in request["tools"]})
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
            reason = "tool_use"
        counts = {"input_tokens": usage.input, "cache_read_input_tokens": usage.cached}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
        message |= {"model": request["model"], "usage": {**counts, "output_tokens": 1}}
        reason = "max_tokens" if is_cut else reason
        if not request.get("stream"):
            block |= {"text": step.text} if isinstance(step, Say) else {"input": arguments}
            message["usage"]["output_tokens"] = usage.output
            return _whole(message | {"content": [block], "stop_reason": reason})
        end = {"delta": {"stop_reason": reason}, "usage": {"output_tokens": usage.output}}
        return _events(
            [
                {"type": "message_start", "message": message},
                {"type": "content_block_start", "index": 0, "content_block": block},
                {"type": "content_block_delta", "index": 0, "delta": delta},
                {"type": "content_block_stop", "index": 0},
                {"type": "message_delta", **end},
                {"type": "message_stop"},
            ]
        )

    @staticmethod
    def _tool(step, offered):
        opencode = "bash" in offered
        match step:
            case Shell(command):
                return "bash" if opencode else "Bash", {"command": command, "description": "Run"}
            case Write(path, text) if opencode:
                return "write", {"filePath": path, "content": text}
            case Write(path, text):
                return "Write", {"file_path": path, "content": text}
            case Call(tool, arguments, server):
                return f"{server}_{tool}" if opencode else f"mcp__{server}__{tool}", arguments
            case Delegate(alias):
                task = {"prompt": f"# Your task: {alias}", "description": "Help"}
                return "Agent", {**task, "subagent_type": "general-purpose"}
        return step.name, step.arguments


class OpenAI:
    """For Codex."""

    @staticmethod
    def refusal(step):
        return _error(
            step, "rate_limit_exceeded" if step.status == 429 else "invalid_request_error"
        )

    @classmethod
    def reply(cls, request, step, usage, number, is_cut):
        counts = {
            "input_tokens": usage.input + usage.cached,
            "input_tokens_details": {"cached_tokens": usage.cached},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": sum(usage),
        }
        response = {"id": f"resp_{number}"}
        item, status = cls._item(step, f"call_{number}"), "incomplete" if is_cut else "completed"
        end = {**response, "usage": counts, "status": status}
        end |= {"incomplete_details": {"reason": "max_output_tokens"}} if is_cut else {}
        if not request.get("stream"):
            return _whole(end | {"output": [item]})
        return _events(
            [
                {"type": "response.created", "response": response},
                {"type": "response.output_item.done", "item": item},
                {"type": f"response.{status}", "response": end},
            ]
        )

    @staticmethod
    def _item(step, call_id):
        def function(name, arguments, **more):
            call = {"type": "function_call", "call_id": call_id, "name": name}
            return {**call, "arguments": json.dumps(arguments), **more}

        match step:
            case Say(text):
                content = [{"type": "output_text", "text": text}]
                return {"type": "message", "role": "assistant", "id": call_id, "content": content}
            case Shell(command):
                return function("exec_command", {"cmd": command, "yield_time_ms": 30_000})
            case Write(path, text):
                lines = "".join(f"+{line}\n" for line in text.splitlines())
                patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
                call = {"type": "custom_tool_call", "call_id": call_id, "name": "apply_patch"}
                return {**call, "input": patch}
            case Call(tool, arguments, server):
                return function(tool, arguments, namespace=f"mcp__{server}")
            case Delegate(alias):
                return function(
                    "spawn_agent", {"message": f"# Your task: {alias}"}, namespace="multi_agent_v1"
                )
        return function(step.name, step.arguments)


class Chat(OpenAI):
    """For commands. It only talks."""

    @classmethod
    def reply(cls, request, step, usage, number, is_cut):
        counts = {"prompt_tokens": usage.input + usage.cached, "completion_tokens": usage.output}
        counts["prompt_tokens_details"] = {"cached_tokens": usage.cached}
        said, end = {"content": step.text}, {"finish_reason": "length" if is_cut else "stop"}
        if not request.get("stream"):
            return _whole({"choices": [{"message": said, **end}], "usage": counts})
        chunks = [{"choices": [{"delta": said}]}, {"choices": [{"delta": {}, **end}]}]
        if request.get("stream_options", {}).get("include_usage"):
            chunks.append({"choices": [], "usage": counts})
        body = "".join(f"data: {one}\n\n" for one in (*map(json.dumps, chunks), "[DONE]"))
        return 200, {"content-type": "text/event-stream"}, body.encode()
