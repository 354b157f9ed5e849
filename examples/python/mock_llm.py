"""Stands in for an LLM server, so that the gateway can be tried without one.

It answers OpenAI's chat completions on loopback, streamed or not, and only says which model was asked. It
counts a token for every four characters.

python3 examples/python/mock_llm.py 8001
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        streamed = request.get("stream", False)
        message = {"role": "assistant", "content": f"This is {request['model']}."}
        reply = {
            "id": "chatcmpl-mock",
            "object": "chat.completion.chunk" if streamed else "chat.completion",
            "created": 0,
            "model": request["model"],
            "choices": [{"index": 0, "delta" if streamed else "message": message, "finish_reason": "stop"}],
        }
        if not streamed or request.get("stream_options", {}).get("include_usage"):
            read, written = len(json.dumps(request["messages"])) // 4, len(message["content"]) // 4
            reply["usage"] = {
                "prompt_tokens": read,
                "completion_tokens": written,
                "total_tokens": read + written,
            }
        body = f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n" if streamed else json.dumps(reply)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        """Keeps the terminal clear for the gateway's own log."""


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
