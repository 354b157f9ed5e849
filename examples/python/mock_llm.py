"""Stands in for an LLM server, so that the gateway can be tried without one.

It answers OpenAI's chat completions and responses, and Anthropic's messages, on loopback, streamed or not. It
only says which model was asked, and counts a token for every four characters.

python3 examples/python/mock_llm.py 8001
"""

import json
import sys
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


def events(*values: Json) -> str:
    return "".join(f"event: {value['type']}\ndata: {json.dumps(value)}\n\n" for value in values)


def chat(request: Json, text: str, read: int, written: int) -> str:
    streamed = request.get("stream", False)
    message = {"role": "assistant", "content": text}
    reply = {
        "id": "chatcmpl-mock",
        "object": "chat.completion.chunk" if streamed else "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [{"index": 0, "delta" if streamed else "message": message, "finish_reason": "stop"}],
    }
    if not streamed or request.get("stream_options", {}).get("include_usage"):
        reply["usage"] = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n" if streamed else json.dumps(reply)


def response(request: Json, text: str, read: int, written: int) -> str:
    name = uuid.uuid4().hex
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"type": "message", "id": f"msg_{name}", "role": "assistant", "content": [part]}
    head = {"id": f"resp_{name}", "object": "response", "created_at": 0, "model": request["model"]}
    usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    reply = head | {"status": "completed", "output": [item], "usage": usage}
    if not request.get("stream"):
        return json.dumps(reply)
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    return events(
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
        {"type": "response.content_part.added", "part": part | {"text": ""}} | place,
        {"type": "response.output_text.delta", "delta": text} | place,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": reply},
    )


def message(request: Json, text: str, read: int, written: int) -> str:
    usage = {"input_tokens": read, "output_tokens": written}
    head = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
    }
    end = {"stop_reason": "end_turn"}
    if not request.get("stream"):
        return json.dumps(head | {"content": [{"type": "text", "text": text}], "usage": usage} | end)
    return events(
        {"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 0}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": written}},
        {"type": "message_stop"},
    )


def token_count(_request: Json, _text: str, read: int, _written: int) -> str:
    return json.dumps({"input_tokens": read})


ANSWERS = {
    "/v1/chat/completions": chat,
    "/v1/responses": response,
    "/v1/messages": message,
    "/v1/messages/count_tokens": token_count,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = ANSWERS.get(self.path.partition("?")[0])
        if not answer:
            self.send_error(404)
            return
        prompt = json.dumps(request.get("messages") or request.get("input"))
        text = f"This is {request['model']}."
        body = answer(request, text, len(prompt) // 4, len(text) // 4)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if request.get("stream") else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        """Keeps the terminal clear for the gateway's own log."""


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
