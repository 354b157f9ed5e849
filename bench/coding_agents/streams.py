"""A whole reply, as the events in which Anthropic's Messages and OpenAI's Responses stream it."""

import json

from coding_agents import Json


def events(*values: Json) -> bytes:
    texts = (f"event: {value['type']}\ndata: {json.dumps(value, ensure_ascii=False)}\n\n" for value in values)
    return "".join(texts).encode()


def block_events(index: int, block: Json) -> list[Json]:
    empty: Json
    if block["type"] == "tool_use":
        empty, text = {"input": {}}, json.dumps(block["input"], ensure_ascii=False)
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in (text[:5], text[5:])]
    else:
        empty = {field: "" for field in block if field != "type"}
        deltas = [{"type": f"{field}_delta", field: block[field]} for field in empty]
    return [
        {"type": "content_block_start", "index": index, "content_block": block | empty},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def message_stream(message: Json) -> bytes:
    start: Json = message | {
        "content": [],
        "stop_reason": None,
        "usage": message["usage"] | {"output_tokens": 1},
    }
    usage = {"output_tokens": message["usage"]["output_tokens"]}
    return events(
        {"type": "message_start", "message": start},
        {"type": "ping"},
        *(event for index, block in enumerate(message["content"]) for event in block_events(index, block)),
        {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": usage},
        {"type": "message_stop"},
    )


def response_stream(response: Json) -> bytes:
    start: Json = response | {"status": "in_progress", "output": [], "usage": None}
    stream = events({"type": "response.created", "response": start})
    for index, item in enumerate(response["output"]):
        begun = {name: value for name, value in item.items() if name != "encrypted_content"}
        stream += events(
            {"type": "response.output_item.added", "output_index": index, "item": begun},
            {"type": "response.output_item.done", "output_index": index, "item": item},
        )
    return stream + events({"type": "response.completed", "response": response})
