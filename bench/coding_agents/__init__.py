"""Forty whole requests of coding agents, which hold nothing private. README.md describes the files."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]

FOLDER = Path(__file__).parent

# For each set of tools, the tool that does a kind of step, and its parameter.
CALLS = {
    "terminal": {
        "read": ("Read", "file_path"),
        "run": ("Bash", "command"),
        "search": ("Grep", "pattern"),
        "list": ("LS", "path"),
    },
    "editor": {
        "read": ("read_file", "target_file"),
        "run": ("run_terminal_command", "cmd"),
        "search": ("grep_search", "query"),
        "list": ("list_dir", "relative_path"),
    },
}


class Section(NamedTuple):
    kind: str
    argument: str
    text: str


def read_sections(path: Path) -> list[Section]:
    fields = re.split(r"(?m)^=== (task|read|run|search|list)\b ?(.*)\n", path.read_text(encoding="utf-8"))
    return [Section(fields[i], fields[i + 1], fields[i + 2].rstrip()) for i in range(1, len(fields), 3)]


def schema(kind: str) -> Json:
    if kind.endswith("[]"):
        return {"type": "array", "items": schema(kind.removesuffix("[]"))}
    return {"type": "string", "enum": kind.split("|")} if "|" in kind else {"type": kind}


def read_tools(name: str) -> list[Json]:
    functions: list[Json] = []
    for line in (FOLDER / "tools" / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith(" "):
            parameter, kind, description = line.split(maxsplit=2)
            parameters = functions[-1]["parameters"]
            parameters["properties"][parameter] = schema(kind.rstrip("!")) | {"description": description}
            if kind.endswith("!"):
                parameters["required"].append(parameter)
        else:
            tool, description = line.split(": ", 1)
            empty = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
            functions.append({"name": tool, "description": description, "parameters": empty})
    return [{"type": "function", "function": function} for function in functions]


def call_and_result(step: Section, tool_set: str) -> list[Json]:
    tool, parameter = CALLS[tool_set][step.kind]
    function = {"name": tool, "arguments": json.dumps({parameter: step.argument}, ensure_ascii=False)}
    call_id = "call_" + hashlib.sha256(step.text.encode()).hexdigest()[:24]
    text = step.text
    if tool == "Read":
        text = "\n".join(f"{number:6}\t{line}" for number, line in enumerate(text.splitlines(), 1))
    elif tool == "run_terminal_command":
        text = json.dumps({"output": text, "truncated": False}, ensure_ascii=False)
    call = {"id": call_id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": text},
    ]


def requests() -> list[Json]:
    """Bodies for /v1/chat/completions, the same ones in the same order on every call."""
    prompts = [path.read_text(encoding="utf-8") for path in sorted((FOLDER / "prompts").glob("*.md"))]
    bodies = []
    for p, project in enumerate(sorted((FOLDER / "projects").glob("*.txt"))):
        sections = read_sections(project)
        steps = [section for section in sections if section.kind != "task"]
        for t, task in enumerate(section for section in sections if section.kind == "task"):
            tool_set = list(CALLS)[t % len(CALLS)]
            messages: list[Json] = [
                {"role": "system", "content": prompts[(p + t) % len(prompts)]},
                {"role": "user", "content": task.text},
            ]
            # A project's requests end on different results, and every other one lacks a result.
            for step in (steps[t:] + steps[:t])[: len(steps) - t % 2]:
                messages += call_and_result(step, tool_set)
            bodies.append({"model": "auto", "messages": messages, "tools": read_tools(tool_set)})
    return bodies


def held_out_requests() -> list[Json]:
    """Forty more, on which nothing was tuned."""
    folder = FOLDER / "held_out"
    prompts = [path.read_text(encoding="utf-8") for path in sorted((folder / "prompts").glob("*.txt"))]
    bodies = []
    for i, task in enumerate(map(json.loads, (folder / "tasks.jsonl").read_bytes().splitlines())):
        tools = json.loads((folder / "tools" / f"{task['tools']}.json").read_bytes())
        system = {"role": "system", "content": prompts[i % len(prompts)]}
        bodies.append({"model": "auto", "messages": [system, *task["messages"]], "tools": tools})
    return bodies
