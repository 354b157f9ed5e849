"""Long sessions in the shapes that Claude Code and Codex send. README.md describes them."""

import json
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from coding_agents import FOLDER, Json, held_out_requests
from coding_agents.streams import message_stream, response_stream

SYSTEM, *RULES = (
    path.read_text(encoding="utf-8")
    for path in sorted(FOLDER.glob("held_out/prompts/*.txt"))
    if path.stem != "6_reviewer"  # a router of examples/privacy.jsonl takes one of its sentences for private
)
USAGE = {"input_tokens": 1000, "output_tokens": 9}
CACHED = {"cache_control": {"type": "ephemeral"}}
ENVIRONMENT = "The working directory is /home/dev/project, which is a git repository. The shell is bash."
SKILL = "Run the formatter and then the unit tests, and fix any function that fails to compile."
FINDING = "The helper found that parse_header() returns a null pointer when the buffer is empty."


class Turn(NamedTuple):
    route: str  # the one that the user's words ask for
    text: str
    results: list[str]  # of the tool calls that follow


def turns() -> list[Turn]:
    asks = [json.loads(line) for line in (FOLDER / "session.jsonl").read_bytes().splitlines()]
    messages = [message for request in held_out_requests() for message in request["messages"]]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    return [Turn(ask["label"], ask["text"], results[i :: len(asks)][:2]) for i, ask in enumerate(asks)]


@cache
def functions() -> list[Json]:
    return [tool["function"] for tool in json.loads((FOLDER / "held_out/tools/terminal.json").read_bytes())]


def tagged(tag: str, text: str) -> str:
    return f"<{tag}>\n{text}\n</{tag}>"


class Agent(ABC):
    """Keeps a session's history, and adds what the harness adds."""

    path: str

    def __init__(self, model: str = "auto") -> None:
        self.model = model
        self.session = str(uuid.uuid4())
        self.history: list[Json] = []
        self.asked = 0
        self.call = ""  # the id of the last tool call

    @abstractmethod
    def headers(self) -> dict[str, str]: ...

    @abstractmethod
    def body(self) -> Json: ...

    @abstractmethod
    def ask(self, text: str) -> None:
        """The user speaks."""

    @abstractmethod
    def hear(self, output: list[Json]) -> None:
        """The model replies."""

    @abstractmethod
    def report(self, result: str) -> None:
        """The tool that was called last returns."""

    @abstractmethod
    def notify(self) -> None:
        """A sub-agent finishes, which the harness tells in the user's role."""

    @abstractmethod
    def make_up_reply(self, calls: bool) -> bytes:
        """Hears a reply that no model wrote, and returns its stream."""

    def replay(self) -> Iterator[tuple[Json, bytes]]:
        """Every request of the session, with a reply."""
        for turn in turns():
            self.ask(turn.text)
            for result in turn.results:
                yield self.body(), self.make_up_reply(calls=True)
                self.report(result)
            yield self.body(), self.make_up_reply(calls=False)


class ClaudeCode(Agent):
    path = "/v1/messages"

    def headers(self) -> dict[str, str]:
        return {
            "anthropic-version": "2023-06-01",
            "anthropic-beta": "interleaved-thinking-2025-05-14",
            "X-Claude-Code-Session-Id": self.session,
        }

    def body(self) -> Json:
        *earlier, last = self.history
        # The mark for the cache moves to the newest block, and a lone text without it becomes a string.
        messages = [
            message | {"content": message["content"][0]["text"]}
            if [block["type"] for block in message["content"]] == ["text"]
            else message
            for message in earlier
        ]
        messages.append(last | {"content": [*last["content"][:-1], last["content"][-1] | CACHED]})
        return {
            "model": self.model,
            "messages": messages,
            "system": [{"type": "text", "text": SYSTEM} | CACHED],
            "tools": [
                {"name": one["name"], "description": one["description"], "input_schema": one["parameters"]}
                for one in functions()
            ],
            "metadata": {"user_id": json.dumps({"device_id": "0" * 64, "session_id": self.session})},
            "max_tokens": 32000,
            "thinking": {"type": "adaptive"},
            "stream": True,
        }

    def say(self, role: str, *texts: str) -> None:
        self.history.append({"role": role, "content": [{"type": "text", "text": text} for text in texts]})

    def ask(self, text: str) -> None:
        self.asked += 1
        before = [tagged("system-reminder", "\n".join(RULES))] if self.asked == 1 else []
        if self.asked % 4 == 0:
            before += [tagged("command-name", "/status"), tagged("local-command-stdout", ENVIRONMENT)]
        self.say("user", *before, text)
        if self.asked % 5 == 1:
            self.say("system", ENVIRONMENT)

    def hear(self, output: list[Json]) -> None:
        self.history.append({"role": "assistant", "content": output})
        self.call = output[-1]["id"] if output[-1]["type"] == "tool_use" else ""

    def report(self, result: str) -> None:
        content = [{"type": "tool_result", "tool_use_id": self.call, "content": result}]
        if self.asked % 3 == 0:
            content.append(
                {"type": "text", "text": f"Base directory for this skill: /skills/tidy\n\n{SKILL}"}
            )
        self.history.append({"role": "user", "content": content})
        if self.asked % 5 == 2:
            self.say("system", "Tell the user how the work is going.")

    def notify(self) -> None:
        self.say("user", tagged("system-reminder", tagged("task-notification", FINDING)))

    def make_up_reply(self, calls: bool) -> bytes:
        name = uuid.uuid4().hex
        call = {"type": "tool_use", "id": f"toolu_{name}", "name": functions()[0]["name"], "input": {}}
        thinking = {"type": "thinking", "thinking": "", "signature": name * 12}
        content: list[Json] = [thinking, call if calls else {"type": "text", "text": "That is done."}]
        self.hear(content)
        end = "tool_use" if calls else "end_turn"
        return message_stream({"id": f"msg_{name}", "content": content, "stop_reason": end, "usage": USAGE})


class Codex(Agent):
    path = "/v1/responses"

    def headers(self) -> dict[str, str]:
        return {"session-id": self.session, "thread-id": self.session, "originator": "codex_exec"}

    def body(self) -> Json:
        tools = [{"type": "function", "strict": False} | one for one in functions()]
        namespace = {"type": "namespace", "name": "mcp__project", "description": "The project's own tools."}
        return {
            "model": self.model,
            "input": list(self.history),
            "tools": [*tools[:-3], namespace | {"tools": tools[-3:]}],
            "tool_choice": "auto",
            "reasoning": {"summary": "auto"},
            "store": False,
            "stream": True,
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": self.session,
        }

    def say(self, role: str, *texts: str) -> None:
        content = [{"type": "input_text", "text": text} for text in texts]
        self.history.append(
            {"type": "message", "id": f"msg_{uuid.uuid4()}", "role": role, "content": content}
        )

    def ask(self, text: str) -> None:
        self.asked += 1
        if self.asked == 1:
            self.say("developer", SYSTEM)
            rules = tagged("INSTRUCTIONS", "\n".join(RULES))
            self.say("user", f"# AGENTS.md instructions for /home/dev/project\n\n{rules}")
        if self.asked % 4 == 1:
            self.say("user", tagged("environment_context", ENVIRONMENT))
        self.say("user", text)
        if self.asked % 3 == 0:
            self.say("user", tagged("skill", f"<name>tidy</name>\n{SKILL}"))

    def hear(self, output: list[Json]) -> None:
        self.history += output
        self.call = output[-1].get("call_id", "")

    def report(self, result: str) -> None:
        self.history.append({"type": "function_call_output", "call_id": self.call, "output": result})
        if self.asked % 5 == 2:
            self.notify()

    def notify(self) -> None:
        self.say("user", tagged("subagent_notification", json.dumps({"status": {"completed": FINDING}})))

    def make_up_reply(self, calls: bool) -> bytes:
        name = uuid.uuid4().hex
        call = {"type": "function_call", "call_id": f"call_{name}", "name": functions()[0]["name"]}
        content = [{"type": "output_text", "text": "That is done."}]
        answer: Json = {"type": "message", "role": "assistant", "content": content}
        reasoning = {"type": "reasoning", "id": f"rs_{name}", "summary": [], "encrypted_content": name * 12}
        output: list[Json] = [reasoning, call | {"arguments": "{}"} if calls else answer]
        self.hear(output)
        return response_stream({"id": f"resp_{name}", "object": "response", "output": output, "usage": USAGE})
