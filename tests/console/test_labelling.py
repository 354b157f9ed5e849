"""The loop of the Review view: label the random sample, see the live error, and retrain."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from harness import MARKUP, Server, User
from playwright.sync_api import Locator, expect

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/domains.jsonl"


def live_error(user: User) -> Locator:
    return user.page.get_by_role("region", name="Live error")


def queued(server: Server) -> list[Any]:
    return list(server.call("GET", "sample")["decisions"])


def send_routed_requests(server: Server, count: int) -> None:
    """The model has random weights, so only the router's own examples are sure to be routed."""
    texts = [json.loads(line)["text"] for line in EXAMPLES.read_text().splitlines()[:count]]
    assert all(one["route"] for one in server.call("POST", "route", {"texts": texts})["decisions"])


def test_it_says_when_there_is_no_sample(server: Server, user: User) -> None:
    server.call("POST", "route", {"text": "sing me a song"})
    user.open(server, "review")
    expect(live_error(user)).to_contain_text("No random sample is kept")
    expect(live_error(user)).to_contain_text("--sample 1%")
    user.press("a")
    user.is_told("Learned as")
    expect(live_error(user)).not_to_contain_text("Wrong among routed")
    user.press("q")
    user.sees_only_text("There is no random sample to label")


def test_the_sample_is_labelled_with_one_key_each(sampled: Server, user: User) -> None:
    send_routed_requests(sampled, 6)
    queue = queued(sampled)
    user.open(sampled, "review")
    expect(live_error(user)).to_contain_text("The router has not been measured")
    user.sees_only_text("6 left")

    # Faster than the server answers. Nothing but a label or a skip moves on.
    user.press("j", "a", "2", "n", "s", "/")
    user.page.keyboard.type(queue[4]["route"])
    user.press("Enter")
    for words in ("50.0%95% interval 15.0% to 85.0%2 of 4 routed", "4 labels", "under a minute", "1 skipped"):
        expect(live_error(user)).to_contain_text(words)
    assert [(change["decision"], change["route"]) for change in sampled.get("changes")] == [
        (queue[0]["id"], queue[0]["route"]),
        (queue[1]["id"], queue[1]["candidates"][1]["route"]),
        (queue[2]["id"], None),
        (queue[4]["id"], queue[4]["route"]),
    ]
    with urlopen(f"{sampled.url}/metrics") as metrics:
        assert 'turnout_live_error{router="domains",value="share"} 0.5\n' in metrics.read().decode()

    user.press("u", "u", "u")
    expect(live_error(user)).to_contain_text("1 of 2 routed")
    expect(live_error(user)).not_to_contain_text("skipped")
    expect(user.page.locator(".queue > :focus .words")).to_have_text(queue[2]["text"])
    assert [one["id"] for one in queued(sampled)] == [one["id"] for one in queue[2:]]

    user.page.clock.set_fixed_time(datetime.now(UTC) + timedelta(days=3, hours=1))
    user.open(sampled, "routes")
    expect(live_error(user)).to_contain_text("on requests from 3 days ago")
    user.activate("Label 4 requests", "link")
    user.sees_only_text("4 left")


def test_retraining_sets_the_old_figure_apart(sampled: Server, user: User) -> None:
    send_routed_requests(sampled, 3)
    user.open(sampled, "review")
    user.press("a", "a")
    expect(live_error(user)).to_contain_text("0 of 2 routed")
    user.activate("Retrain")
    expect(user.page.get_by_role("region", name="Retraining").locator(".badge")).to_have_text("Kept")
    expect(live_error(user)).to_contain_text("The present router has not been measured")
    expect(live_error(user)).to_contain_text("Before the router was retrained: 0.0% wrong among routed")
    expect(live_error(user).locator(".headlines")).not_to_contain_text("%")
    user.press("r")
    user.sees_only_text("decided by an earlier router")
    user.activate("Retrain")
    user.sees_only_text("nothing has been learned since the last refit")


def test_a_users_text_stays_text_and_a_tried_prompt_is_not_drawn(sampled: Server, user: User) -> None:
    user.page.set_viewport_size({"width": 360, "height": 700})
    user.open(sampled, "try")
    user.write("Prompt", "sing me a song", "Enter")
    user.sees_only_text("certainty")
    sampled.call("POST", "route", {"text": MARKUP})
    user.open(sampled, "review")
    user.sees_only_text(MARKUP, "1 left")
    user.tab_to(user.page.locator(".queue > [aria-current]"))
    user.press("e")
    user.activate("Erase")
    user.sees_only_text("1 with no text", "No sampled request waits")
