import asyncio
import json
import pickle
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import MappingProxyType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pytest

import turnout
from support import EXAMPLES, columns, command, example_rows, mock_llm, parse_rows
from turnout import Router

TEXTS, LABELS = columns(example_rows("agents_test.jsonl"))
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "reset my password"}, {"type": "image_url"}]},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
    {"role": "assistant", "content": "Shall I go ahead?"},
    {"role": "user", "content": "yes please"},
]
REQUESTS: list[Any] = [
    *(
        {"text": text}
        for text in [*TEXTS, "", "größer 😀\0", "reset my password and book a flight", "a b " * 900]
    ),
    {"messages": CHAT},
    {"text": "the second one", "current_route": "account_access"},
]


def assert_same(value: Any, written: Any) -> None:
    """Each field of the JSON is an attribute with that value."""
    if isinstance(written, dict) and not isinstance(value, dict):
        for name, field in written.items():
            assert_same(getattr(value, name), field)
    elif isinstance(written, list):
        for item, field in zip(value, written, strict=True):
            assert_same(item, field)
    else:
        assert value == written


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({"top_k": 2, "explain": True, "multi": True}, ["--top-k", "2", "--explain", "--multi"]),
        ({"allow": {LABELS[0], LABELS[9]}}, ["--allow", f"{LABELS[0]},{LABELS[9]}"]),
        ({"deny": (LABELS[0],), "early_exit": False}, ["--deny", LABELS[0], "--no-early-exit"]),
        ({"current_route": LABELS[9], "top_k": None}, ["--current-route", LABELS[9]]),
    ],
)
def test_decisions_are_the_commands(
    agents: Router, agents_file: Path, tmp_path: Path, options: Any, flags: list[str]
) -> None:
    file = tmp_path / "requests.jsonl"
    file.write_text("".join(json.dumps(request) + "\n" for request in REQUESTS))
    printed = command("route", agents_file, "--input", file, "--json", *flags)
    decisions = agents.route_batch(REQUESTS, **options)
    assert [decision.to_json() for decision in decisions] == printed.splitlines()
    assert [decision.to_dict() for decision in decisions] == parse_rows(printed)
    assert_same(decisions, parse_rows(printed))
    assert decisions == [agents.route(request, **options) for request in REQUESTS]
    assert decisions == pickle.loads(pickle.dumps(decisions))


def test_a_decision_carries_its_routes_details(shop: Router) -> None:
    sign_in, invoices, neither = shop.route_batch(
        ["reset my password", "I was charged twice", "tell me a joke"]
    )
    assert (sign_in.parent, sign_in.target) == ("accounts", None)
    assert sign_in.metadata == {"team": "identity", "priority": 2}
    assert (invoices.target, invoices.metadata) == ("http://127.0.0.1:9001", None)
    assert (neither.route, neither.verdict) == (None, "out_of_scope")
    assert neither.certainty < 0.5 <= sign_in.certainty <= sign_in.confidence
    assert sign_in.declined is None
    assert sign_in != invoices
    assert sign_in != "sign_in"
    assert re.fullmatch(
        r"Decision\(route='sign_in', verdict='routed', certainty=[01]\.\d{1,9}, .*\[Candidate\(.*",
        repr(sign_in),
    )
    assert "4 routes" in repr(shop)
    assert pickle.loads(pickle.dumps(shop.info)) == shop.info
    assert repr(shop.info.validation_routing).startswith("RoutingCounts(examples=0, routed_right=0,")
    with pytest.raises(AttributeError):
        sign_in.route = "refunds"


def test_messages_come_in_many_forms(agents: Router) -> None:
    expected = agents.route(CHAT)
    assert (expected.route, expected.basis) == ("account_access", "conversation")
    assert agents.route({"model": "auto", "tools": object(), "messages": CHAT}) == expected
    assert agents.route(tuple(map(MappingProxyType, CHAT))) == expected
    assert agents.route([SimpleNamespace(**message) for message in CHAT]) == expected
    assert agents.route(np.array(CHAT)) == expected
    assert agents.route([(message["role"], message["content"]) for message in CHAT]) == expected


def test_a_batch_is_any_iterable(agents: Router) -> None:
    expected = agents.route_batch(TEXTS)
    for texts in (iter(TEXTS), np.array(TEXTS), pd.Series(TEXTS, index=range(60, 0, -1))):
        assert agents.route_batch(texts) == expected
    assert agents.route_batch([]) == []
    reports: list[Any] = []
    assert agents.route_batch(TEXTS * 5, progress=lambda *report: reports.append(report)) == expected * 5
    assert len(reports) > 1
    assert reports[-1] == ("routing", 300, 300)


def test_surrogates_are_repaired(agents: Router) -> None:
    options: Any = {"multi": True}
    assert agents.route("reset my \udc80 password", **options) == agents.route(
        "reset my \ufffd password", **options
    )
    assert agents.route("reset my password \ud83d\ude00", **options) == agents.route(
        "reset my password 😀", **options
    )


def test_harness_tags_are_cut(agents: Router) -> None:
    text = "<note>book me a flight</note>reset my password"
    assert (
        agents.route(text, harness_tags=["note"]) == agents.route("reset my password") != agents.route(text)
    )


@pytest.mark.parametrize(
    ("request_", "options", "error", "message"),
    [
        (None, {}, TypeError, "request: expected a str or a list of messages, not None"),
        (b"hi", {}, TypeError, "not bytes"),
        (["hi", "there"], {}, TypeError, "expected messages such as"),
        ([{"role": "usr", "content": "hi"}], {}, turnout.Error, "unknown role 'usr'"),
        ([{"role": "user", "content": 3}], {}, turnout.Error, "message 1 is 3"),
        ({"prompt": "hi"}, {}, turnout.Error, 'no "text" or "messages"'),
        ("hi", {"allow": "billing"}, TypeError, "allow: expected a list of routes, not str"),
        ("hi", {"allow": []}, turnout.UsageError, "allow: is empty"),
        ("hi", {"deny": ["no such route"]}, turnout.UsageError, "no such route"),
        ("hi", {"top_k": 0}, ValueError, "top_k|candidate"),
        ("hi", {"top_k": 2**40}, turnout.UsageError, "top_k: is out of range"),
        ("hi", {"top_k": 2.5}, TypeError, "top_k: expected an int, not float"),
        ("hi", {"explain": "no"}, TypeError, "explain: expected True or False"),
        ("hi", {"topk": 3}, TypeError, "there is no option 'topk'"),
    ],
)
def test_bad_arguments_are_named(
    agents: Router, request_: Any, options: Any, error: Any, message: str
) -> None:
    with pytest.raises(error, match=message):
        agents.route(request_, **options)


def test_bad_batches_are_named(agents: Router) -> None:
    for requests in ("one text", pd.DataFrame({"text": TEXTS})):
        with pytest.raises(TypeError, match="requests: expected a list"):
            agents.route_batch(requests)
    with pytest.raises(TypeError, match=r"requests\[1\]: .* not float"):
        agents.route_batch(["hi", float("nan")])


def test_errors_cross_processes(tmp_path: Path) -> None:
    with pytest.raises(turnout.Error, match="missing") as raised:
        Router.load(tmp_path / "missing\udcff")
    error = pickle.loads(pickle.dumps(raised.value))
    assert (type(error), str(error)) == (turnout.MissingFileError, str(raised.value))


def test_a_missing_file_is_told_from_a_damaged_one(agents: Router, tmp_path: Path) -> None:
    with pytest.raises(FileNotFoundError):
        Router.load(tmp_path / "missing")
    with pytest.raises(FileNotFoundError):
        agents.save(tmp_path / "missing/router")
    with pytest.raises(turnout.Error, match=r"^contents: ") as raised:
        Router.from_bytes(b"no router")
    assert type(raised.value) is turnout.Error


def test_threads_share_a_router(agents: Router) -> None:
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(agents.route, TEXTS)) == agents.route_batch(TEXTS)


def test_awaiting_frees_the_loop_and_the_gil() -> None:
    """The LLM is a Python thread, and it answers only after the loop has run something else."""
    asked, released = threading.Event(), threading.Event()

    def answer(_: Any) -> str:
        asked.set()
        return "travel" if released.wait(30) else "billing"

    async def main(router: Router) -> turnout.Decision:
        routing = asyncio.create_task(router.aroute("book me a flight"))
        await asyncio.to_thread(asked.wait, 30)
        released.set()
        return await routing

    with mock_llm(answer) as url:
        routes = {"billing": "Charges", "travel": "Flights"}
        decision = asyncio.run(
            main(Router.train(routes=routes, method="llm", settings={"url": url, "model": "m"}))
        )
    assert decision.route == "travel"
    assert (decision.usage.input_tokens, decision.usage.output_tokens) == (7, 2)


def test_a_judge_is_asked(agents: Router) -> None:
    pairs = (f"{first} {second}" for first, second in zip(TEXTS, TEXTS[7:], strict=False))
    unsure = next(text for text in pairs if agents.route(text).verdict == "ambiguous")
    second = agents.route(unsure).candidates[1].route
    with mock_llm(lambda _: second) as url:
        decision = agents.route(unsure, judge={"url": url, "model": "m", "timeout": 30})
    assert (decision.route, decision.judge.outcome, decision.judge.error) == (second, "chose", None)


def test_scores_are_the_commands(agents: Router, agents_file: Path) -> None:
    printed = json.loads(
        command("eval", agents_file, EXAMPLES / "agents_test.jsonl", "--json", "--by", "label")
    )
    evaluation = agents.evaluate(TEXTS, LABELS, by=["label"])
    assert evaluation.to_dict() == printed
    assert_same(evaluation, printed)
    assert set(turnout.Evaluation.__annotations__) == {*printed, "mistakes"}
    (mistake,) = agents.evaluate(
        [("reset my password", "account_access"), ("reset my password", None)]
    ).mistakes
    assert (mistake.row, mistake.text, mistake.label, mistake.kind) == (
        1,
        "reset my password",
        None,
        "wrongly_routed",
    )
    assert mistake.decision.route == "account_access"
