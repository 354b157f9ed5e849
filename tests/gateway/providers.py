"""An upstream that speaks every protocol, and is as strict as a real provider about what another one made."""

import base64
import hashlib
import json
import uuid
from collections import deque

from harness import USAGE, Upstream, name_the_model

from coding_agents.streams import message_stream, response_stream

PROTOCOLS = ["chat", "responses", "completions", "embeddings", "messages"]
# Anthropic counts the cache's tokens beside the input, and OpenAI as a part of it. Both are 1,000 in all.
MESSAGE_USAGE = {"input_tokens": 700, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 100}
RESPONSE_USAGE = {
    "input_tokens": 1000,
    "input_tokens_details": {"cached_tokens": 200},
    "output_tokens": 9,
    "total_tokens": 1009,
}
ARGUMENTS = '{"path": "café.txt"}'


class RefusalError(Exception):
    pass


def objects(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from objects(child)


def error(message, kind="invalid_request_error", code=None):
    """Both makers' clients can read it."""
    return {"type": "error", "error": {"type": kind, "message": message, "code": code}}


class Provider(Upstream):
    """It calls the first tool, unless it was just given a result. Otherwise it says the model's name."""

    def __init__(self, name):
        super().__init__()
        self.name = name
        self.script = self.answer
        self.faults = deque()  # scripts for the next requests
        self.made = set()  # ids and seals
        self.thinks = True
        self.calls_in_a_row = 1

    def settings(self, *models, **more):
        marks = {"protocols": PROTOCOLS, "tools": True}
        return {"name": self.name, "url": self.url, "models": list(models)} | marks | more

    def fail(self, value, status):
        self.faults.append(lambda exchange: exchange.whole(value, status))

    def new(self, prefix):
        self.made.add(name := f"{prefix}_{uuid.uuid4().hex}")
        return name

    def seal(self):
        self.made.add(seal := base64.b64encode(hashlib.shake_128(uuid.uuid4().bytes).digest(300)).decode())
        return seal

    def check(self, *names):
        if any(name and name not in self.made for name in names):
            raise RefusalError(f"{self.name} did not make that")

    def answer(self, exchange):
        if self.faults:
            self.faults.popleft()(exchange)
            return
        path = exchange.call.path.partition("?")[0].removeprefix("/v1/")
        body = exchange.call.body if exchange.call.raw else {}
        if path == "chat/completions":
            name_the_model(exchange)
            return
        try:
            self.check(body.get("previous_response_id"), body.get("conversation"))
            for one in objects([body.get("messages"), body.get("input")]):
                self.check(one.get("signature"), one.get("encrypted_content"), one.get("approval_request_id"))
                self.check(one.get("type") == "item_reference" and one["id"])
            reply = self.reply(path, body)
        except RefusalError as refusal:
            exchange.whole(error(str(refusal)), 400)
            return
        if body.get("stream"):
            exchange.stream((message_stream if path == "messages" else response_stream)(reply), 97)
        else:
            exchange.whole(reply)

    def reply(self, path, body):
        match path.split("/"):
            case ["messages"]:
                return self.message(body)
            case ["responses"]:
                return self.response(body)
            case ["messages", "count_tokens"] | ["responses", "input_tokens"]:
                return {"input_tokens": 1000}
            case ["responses", "compact"]:
                item = {"type": "compaction", "id": self.new("cmp"), "encrypted_content": self.seal()}
                head = {"id": self.new("resp"), "object": "response.compaction"}
                return head | {"output": [item], "usage": RESPONSE_USAGE}
            case ["conversations"]:
                return {"id": self.new("conv"), "object": "conversation"}
            case ["responses" | "conversations", name, *_]:
                self.check(name)
                return {"id": name, "status": "completed", "output": [], "data": []}
            case ["embeddings"]:
                data = [{"object": "embedding", "index": 0, "embedding": [0.5, 0.25]}]
                usage = {"prompt_tokens": 11, "total_tokens": 11}
                return {"object": "list", "model": body["model"], "data": data, "usage": usage}
            case ["completions"]:
                choices = [{"index": 0, "text": body["model"], "finish_reason": "stop"}]
                return {"id": "c", "object": "text_completion", "choices": choices, "usage": USAGE}
            case ["models"]:
                return {"object": "list", "data": [{"id": self.name, "object": "model"}], "has_more": False}
        raise RefusalError(f"there is no {path}")

    def tool_to_call(self, body, history):
        results = 0
        for one in objects(history):
            if one.get("type") in ("tool_result", "function_call_output"):
                results += 1
            elif one.get("role") == "assistant" and '"tool_use"' not in json.dumps(one):
                results = 0
        return body["tools"][0]["name"] if body.get("tools") and results < self.calls_in_a_row else None

    def message(self, body):
        content = [{"type": "thinking", "thinking": "Let me see.", "signature": self.seal()}] * self.thinks
        if tool := self.tool_to_call(body, body["messages"]):
            call = {"type": "tool_use", "id": self.new("toolu"), "name": tool}
            content.append(call | {"input": json.loads(ARGUMENTS)})
        else:
            content.append({"type": "text", "text": body["model"]})
        head = {"id": self.new("msg"), "type": "message", "role": "assistant", "model": body["model"]}
        end = {
            "stop_reason": "tool_use" if tool else "end_turn",
            "usage": MESSAGE_USAGE | {"output_tokens": 9},
        }
        return head | {"content": content} | end

    def response(self, body):
        head = {"id": self.new("resp"), "object": "response", "created_at": 1, "model": body.get("model", "")}
        if body.get("background"):
            return head | {"status": "queued", "output": []}
        reasoning = {
            "type": "reasoning",
            "id": self.new("rs"),
            "summary": [],
            "encrypted_content": self.seal(),
        }
        if tool := self.tool_to_call(body, body.get("input")):
            call = {"type": "function_call", "id": self.new("fc"), "call_id": self.new("call")}
            item = call | {"name": tool, "arguments": ARGUMENTS}
        else:
            content = [{"type": "output_text", "text": head["model"], "annotations": []}]
            item = {"type": "message", "id": self.new("msg"), "role": "assistant", "content": content}
        output = [reasoning] * self.thinks + [item | {"status": "completed"}]
        return head | {"status": "completed", "output": output, "usage": RESPONSE_USAGE}
