"""The Spend view, and what the other views show of a router of outcomes."""

import json
import os
import random
import shutil
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from harness import ADMIN_KEY, MARKUP, ROUTING_KEY, Server, User, run
from playwright.sync_api import expect

MODEL = Path(__file__).parents[1] / "fixtures/models/mpnet"
EASY, HARD = "1 2 3 4 1 2 3 4", "b c d f b c d f"


class Upstream(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        usage = {"prompt_tokens": 100_000, "completion_tokens": 10_000}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"usage": None if "silent" in request else usage}).encode())

    def log_message(self, *_: object) -> None:
        pass


@pytest.fixture(scope="module")
def router(tmp_path_factory: pytest.TempPathFactory) -> Path:
    data = tmp_path_factory.mktemp("outcomes") / "models.jsonl"
    choose = random.Random(1).choices
    rows = [
        {
            "text": " ".join(choose(kind.split(), k=8)),
            "scores": {"small": int(kind == EASY), "big": 1},
            "costs": {"small": 0.001, "big": 0.02},
        }
        for kind in [EASY, HARD] * 150
    ]
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    run("train", data, "--model", MODEL, "-o", data.with_suffix(".turnout"))
    return data.with_suffix(".turnout")


@pytest.fixture
def command(router: Path, tmp_path: Path) -> Iterator[list[str | Path]]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Upstream) as upstream:
        threading.Thread(target=upstream.serve_forever, args=[0.02], daemon=True).start()
        url = f"http://127.0.0.1:{upstream.server_port}"
        config = {
            "keys": [
                {"name": "operator", "kind": "admin", "secret": ADMIN_KEY},
                {"name": "app", "kind": "routing", "secret": ROUTING_KEY},
            ],
            "log": {"texts": "all"},
            "gateway": {
                "upstreams": {"name": "cloud", "url": url, "models": ["small", "big", MARKUP]},
                "prices": {"small": {"input": 1, "output": 2}, "big": {"input": 10, "output": 20}},
            },
        }
        (tmp_path / "c.yaml").write_text(json.dumps(config))
        yield [shutil.copy(router, tmp_path), "--config", tmp_path / "c.yaml"]
        upstream.shutdown()


def chat(server: Server, model: str, text: str, key: str = ROUTING_KEY, **more: object) -> None:
    body = {"model": model, "messages": [{"role": "user", "content": text}]} | more
    server.call("POST", "chat/completions", body, key)


def sign_in(user: User, server: Server, view: str) -> None:
    user.page.add_init_script(f"sessionStorage.setItem('turnout-key', '{ADMIN_KEY}')")
    user.open(server, view)


def fits_every_screen(user: User, name: str) -> None:
    """With TURNOUT_SCREENSHOTS, it also saves pictures in that folder."""
    for look, width in [("dark", 1000), ("narrow", 360), ("light", 1000)]:
        user.page.emulate_media(color_scheme="dark" if look == "dark" else "light")
        user.page.set_viewport_size({"width": width, "height": 800})
        if folder := os.environ.get("TURNOUT_SCREENSHOTS"):
            user.page.screenshot(path=Path(folder) / f"{name}-{look}.png", full_page=True)
        user.sees_only_text()


def test_spend_and_savings_are_shown_and_outlast_a_restart(command, user):
    server = Server(*command, "--shadow")
    try:
        chat(server, "big", EASY)
        while server.call("GET", "spend")["total"]["requests"] == 0:
            user.page.wait_for_timeout(20)
    finally:
        server.stop()
    server = Server(*command)
    try:
        for text in (EASY, EASY, HARD):
            chat(server, "auto", text)
        chat(server, "small", EASY, ADMIN_KEY, silent=True)
        chat(server, MARKUP, EASY, ADMIN_KEY)
        sign_in(user, server, "spend")
        expect(user.page.locator(".headlines > div")).to_have_text(
            [
                "Spent$2.64on 5 requests",
                "Estimated saving$2.1660.0% of the $3.60 that 3 requests would have cost with big",
                "Would have saved, estimated$1.0890.0% of the $1.20 that 1 request cost in shadow mode",
                "Spend that is estimated<$0.00011 request got no count of tokens",
            ]
        )
        expect(user.page.get_by_role("row", name=MARKUP)).to_contain_text("No price")
        keys = user.page.get_by_role("table", name="Spend by key")
        expect(keys.get_by_role("row", name="operator")).to_contain_text("+ 1 unpriced")
        user.sees_only_text(MARKUP, "leave out 1 request to models that had no price")
        expect(user.page.locator("main time")).to_have_count(2)
        fits_every_screen(user, "spend")
    finally:
        server.stop()


def test_without_a_gateway_it_says_what_is_missing(server, user):
    user.open(server, "spend")
    user.sees_only_text("No reply came through the gateway")


def test_the_dial_is_tried_and_an_outcome_approved(command, user):
    server = Server(*command)
    try:
        sign_in(user, server, "try")
        user.write("Prompt", HARD, "Enter")
        expect(user.page.locator(".outcome")).to_have_text("Chosenbig")
        expect(user.page.get_by_role("row", name="Best overall")).to_contain_text("0.0200")
        fits_every_screen(user, "try")
        user.write("Quality", "0.3", "Enter")
        expect(user.page.locator(".outcome")).to_have_text("Chosensmall")

        decision = server.call("POST", "route", {"text": HARD})
        server.call("POST", "feedback", {"id": decision["id"], "score": 0.75}, ROUTING_KEY)
        user.open(server, "review")
        user.sees_only_text(HARD, "as a score of 0.75 for big")
        fits_every_screen(user, "review")
        user.press("a")
        user.is_told("Approved as a score of 0.75 for big.")
        user.open(server, "changes")
        user.sees_only_text("Outcome: a score of 0.75 for big")
        user.open(server, "routes")
        expect(user.page.locator(".flaw")).to_have_count(0)
        fits_every_screen(user, "routes")
    finally:
        server.stop()
