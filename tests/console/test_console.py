"""Each view is driven by keyboard, and then the server is asked what it holds.

The `user` fixture fails any test in which the browser logs an error or asks for an address elsewhere.
"""

import json
import shutil
import socket
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

import pytest
from harness import ADMIN_KEY, MARKUP, ODD_ROUTE, ROUTING_KEY, Server, User, run
from playwright.sync_api import Route, expect


def lessons(server: Server, status: str = "applied") -> list[tuple[str, str | None]]:
    changes = server.get("changes", status=status)
    return [(change["text"], change["route"]) for change in changes if change["kind"] == "example"]


def test_a_prompt_is_explained_and_corrected(server: Server, user: User) -> None:
    details = {"examples": [MARKUP], "parent": "the parent", "target": "the target"}
    server.call("PUT", f"routes/{quote(ODD_ROUTE, safe='')}", details)
    user.open(server, "try")
    user.write("Prompt", MARKUP, "Enter")
    for part in ("Routed", ODD_ROUTE, "parent the parent", "target the target"):
        expect(user.page.locator(".verdict")).to_contain_text(part)
    expect(user.page.locator(".list li").first).to_contain_text(MARKUP)
    user.sees_only_text(MARKUP, ODD_ROUTE)

    prompt = "Why is the sky blue?"
    candidates = server.call("POST", "route", {"text": prompt, "top_k": 5})["candidates"]
    user.write("Prompt", prompt, "Enter")
    shown = [f"{one['route']}{100 * one['probability']:.1f}%" for one in candidates]
    expect(user.page.locator(".candidates button")).to_have_text(shown)
    expect(user.page.locator(".verdict")).to_contain_text("certainty")
    widths = user.page.locator(".bar span").evaluate_all("bars => bars.map(bar => bar.offsetWidth)")
    assert widths[0] > widths[-1]

    user.tab_to(user.page.locator(".candidates button").nth(1))
    user.press("Enter")
    user.is_told("Learned as")
    assert lessons(server) == [(prompt, candidates[1]["route"])]
    user.activate("Undo")
    user.is_told("Undone")
    assert lessons(server) == []


def test_a_declined_or_ambiguous_prompt_says_why(server: Server, user: User) -> None:
    decision = server.call("POST", "route", {"text": "sing me a song"}) | {"verdict": "ambiguous"}
    decision["candidates"] = [{"route": "open", "probability": 0.9}]
    user.page.route("**/v1/route?*", lambda route: route.fulfill(json=decision))
    user.open(server, "try")
    for change, words in [
        ({"certainty": 0.3, "doubt": "no_route"}, "may belong to none.certainty 30.0%"),
        ({"doubt": "other_route"}, "Another route may be the right one"),
        ({"doubt": "error_budget"}, "too low for the router's error budget"),
        (
            {"verdict": "out_of_scope", "doubt": None, "declined": MARKUP},
            f"DeclinedIt does not want {MARKUP}",
        ),
    ]:
        decision.update(change)
        user.write("Prompt", "anything", "Enter")
        user.sees_only_text(words)


def test_the_queue_says_why_a_request_was_held_back(server: Server, user: User) -> None:
    assert server.call("POST", "route", {"text": "sing me a song"})["doubt"] == "min_confidence"
    user.open(server, "review")
    user.sees_only_text("It is held back: this route needs a confidence of 100.0%.")
    user.open(server, "try")
    user.write("Prompt", "sing me a song", "Enter")
    user.sees_only_text("this route needs a confidence of 100.0%")


def test_much_rejected_traffic_is_pointed_out(server: Server, user: User) -> None:
    server.call("POST", "route", {"texts": [f"song {number}" for number in range(20)]})
    for view in ("routes", "review", "try"):
        user.open(server, view)
        expect(user.page.locator(".warning")).to_contain_text("100% of the requests were rejected")
    user.activate("Review them", "link")
    user.sees_heading("Review")


def test_feedback_is_not_shown_as_the_routers_error(server: Server, user: User) -> None:
    decision = server.call("POST", "route", {"text": "sing me a song"})
    server.call("POST", "feedback", {"id": decision["id"], "route": None})
    user.open(server, "routes")
    scores = user.page.get_by_role("region", name="How often it is right")
    for words in ("On 1 request that got feedback", "Stopped: 1 of 1", "not the error"):
        expect(scores).to_contain_text(words)
    expect(scores).not_to_contain_text("%")
    expect(user.page.get_by_role("region", name="Live error")).to_contain_text("No random sample is kept")


def test_a_check_file_says_what_users_get(trained: Path, tmp_path: Path, user: User) -> None:
    rows = [("sing me a song", "text"), ("what is two and two", "maths"), ("qq zz", "oos")]
    check = tmp_path / "check.jsonl"
    check.write_text("".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in rows))
    with ExitStack() as stack:
        server = Server(shutil.copy(trained, tmp_path), "--check", check)
        stack.callback(server.stop)
        server.call("POST", "examples", {"text": rows[0][0], "route": "text"})
        deadline = time.monotonic() + 10
        while not (server.get("routers")[0]["check"] or {}).get("routed_right"):
            assert time.monotonic() < deadline, "the check file was not measured"
            time.sleep(0.05)
        user.open(server, "routes")
        figures = ["50.0%1 of 2 with a route", "100.0%1 of 1 of no route", "0.0%0 of 1 routed"]
        expect(user.page.locator(".scores .headlines > div")).to_contain_text(figures)
        user.open(server, "changes")
        user.activate("Refit")
        expect(user.page.locator(".comparison")).to_contain_text("Routed right50.0% → ")


def test_the_queue_is_cleared_with_single_keys(server: Server, user: User) -> None:
    texts = [MARKUP, "ما هو الطقس اليوم؟", "w" * 3000, "how tall is a giraffe", "sing me a song"]
    decisions = {text: server.call("POST", "route", {"text": text}) for text in reversed(texts)}
    user.page.set_viewport_size({"width": 360, "height": 700})
    user.open(server, "review")
    user.sees_only_text(*texts)
    current = user.page.locator(".queue > :focus")

    user.press("j")
    expect(current.locator(".words")).to_have_css("direction", "rtl")
    user.press("j", "j", "k")
    user.sees_only_text(texts[2])
    user.press("d")
    user.is_told("Dismissed")
    assert server.call("GET", f"decisions/{decisions[texts[2]]['id']}")["reviewed"]

    # Faster than the server answers.
    user.press("k", "k", "2", "n", "u")
    user.is_told("Undone")
    expect(current).to_contain_text(texts[1])
    assert lessons(server) == [(MARKUP, decisions[MARKUP]["candidates"][1]["route"])]
    assert lessons(server, "undone") == [(texts[1], None)]

    user.press("/")
    user.page.keyboard.type("t")
    expect(user.page.get_by_role("option")).to_have_text(["text", "maths"])
    user.press("ArrowDown", "Enter")
    user.is_told("Learned as maths")
    assert lessons(server)[1:] == [(texts[1], "maths")]

    # A key that is held down counts once.
    for _ in range(3):
        user.page.keyboard.down("n")
    user.page.keyboard.up("n")
    user.press("d")
    expect(user.page.locator("main")).to_contain_text("Nothing to review")
    user.is_told("Dismissed")
    assert lessons(server)[2:] == [(texts[3], None)]
    assert server.get("decisions", review="true") == []


def test_a_request_or_a_text_is_erased(server: Server, user: User) -> None:
    for number in range(12):
        server.call("POST", "route", {"text": f"song {number} for Zoë"})
    last = server.call("POST", "route", {"text": MARKUP})
    user.expected_errors = ["status of 409"]
    user.open(server, "review")
    user.tab_to(user.page.locator(".queue > [aria-current]"))
    user.press("e")
    user.activate("Erase")
    user.is_told("Erased from 1 decision")
    assert server.call("GET", f"decisions/{last['id']}")["text"] is None
    expect(user.page.locator(".queue > li")).to_have_count(12)

    user.open(server, "changes")
    user.activate("Erase a text…")
    user.page.keyboard.type("ZOË")
    user.activate("Erase")
    expect(user.page.get_by_role("dialog")).to_contain_text("12 decisions")
    assert len(server.get("decisions", review="true")) == 12
    user.activate("Erase all 12")
    user.is_told("Erased from 12 decisions")
    assert server.get("decisions", review="true") == []


def test_a_refused_correction_stays_in_the_queue(server: Server, user: User) -> None:
    server.call("POST", "route", {"text": "sing me a song"})
    user.expected_errors = ["status of 4", "ERR_CONNECTION"]
    user.open(server, "review")
    gone = user.page.locator(".candidates .name").first.inner_text()
    server.call("DELETE", f"routes/{gone}")
    user.press("1")
    expect(user.page.get_by_role("alert")).to_contain_text(gone)
    expect(user.page.locator(".queue > :focus")).to_contain_text("sing me a song")
    assert lessons(server) == []

    server.stop()
    user.activate("Routes", "link")
    expect(user.page.locator("main")).to_contain_text("The server did not answer")


@pytest.mark.parametrize(("flags", "words"), [([], "sent to"), (["--shadow"], "would go to")])
def test_the_queue_says_where_the_gateway_sent_a_request(
    trained: Path, tmp_path: Path, user: User, flags: list[str], words: str
) -> None:
    with ExitStack() as stack:
        closed = stack.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))
        upstream = f"--upstream=http://127.0.0.1:{closed.getsockname()[1]}"
        (tmp_path / "c.yaml").write_text("gateway: {log_texts: true}")
        flags = ["--config", str(tmp_path / "c.yaml"), "--default-model", MARKUP, *flags]
        server = Server(shutil.copy(trained, tmp_path), upstream, *flags)
        stack.callback(server.stop)
        chat = {"model": "auto", "messages": [{"role": "user", "content": "sing me a song"}]}
        with pytest.raises(AssertionError, match="upstream_failed"):
            server.call("POST", "chat/completions", chat)
        user.open(server, "review")
        expect(user.page.locator(".queue")).to_contain_text(f"{words} {MARKUP} at upstream (default)")


def test_a_route_is_added_switched_edited_and_removed(server: Server, user: User) -> None:
    def examples() -> list[str]:
        return [example["text"] for example in server.get("examples", route=ODD_ROUTE)]

    def switched_off() -> list[str]:
        return [route["name"] for route in server.get("routes") if not route["enabled"]]

    user.open(server, "routes")
    user.activate("Add a route…")
    user.write("Name", "code")
    user.write("Examples, one on each line", f"{MARKUP}\n\nsecond example")
    user.activate("Add")
    expect(user.page.get_by_role("dialog")).to_contain_text("There is a route of this name")
    user.write("Name", ODD_ROUTE, "Enter")
    user.sees_heading(ODD_ROUTE)
    user.sees_only_text(MARKUP)
    assert examples() == [MARKUP, "second example"]

    user.write("New example", "third example", "Enter")
    user.is_told("added")
    user.activate("Remove second example")
    user.is_told("removed")
    assert examples() == [MARKUP, "third example"]
    user.write("Search examples", "third")
    expect(user.page.locator(".list .words")).to_have_text(["third example"])

    user.activate("← All routes", "link")
    names = user.page.locator("tbody th")
    expect(names).to_have_text([ODD_ROUTE, "code", "maths", "text"], use_inner_text=True)
    user.activate("Examples")
    expect(names.last).to_contain_text(ODD_ROUTE)
    user.write("Filter", "<B>")
    expect(names).to_have_count(1)
    user.activate(ODD_ROUTE, "switch")
    user.is_told("switched off")
    user.sees_only_text(ODD_ROUTE)
    assert switched_off() == [ODD_ROUTE]
    expect(user.page.locator("tbody td").last).to_contain_text("switched off")
    user.press("Space")
    user.is_told("switched on")
    assert switched_off() == []

    user.activate(ODD_ROUTE, "link")
    user.activate("Remove route…")
    user.activate("Remove")
    user.sees_heading("Routes")
    assert [route["name"] for route in server.get("routes")] == ["code", "maths", "text"]


def test_thousands_of_routes_are_drawn_a_page_at_a_time(server: Server, user: User) -> None:
    like = server.get("routes")[0]
    many = [like | {"name": f"route {i}", "examples": i} for i in range(5000)]
    user.page.route("**/v1/routes?*", lambda route: route.fulfill(json={"routes": many}))
    user.open(server, "routes")
    names = user.page.locator("tbody th")
    expect(names).to_have_count(100)
    user.page.get_by_role("button", name="Show more").press("Enter")
    expect(names).to_have_count(200)
    expect(user.page.locator("tr:focus th")).to_have_text("route 100")
    user.page.get_by_label("Filter").fill("e 499")
    user.activate("Examples")
    expect(names).to_have_text([f"route {i}" for i in [*range(4999, 4989, -1), 499]])


def test_changes_are_undone_and_rolled_back(server: Server, user: User) -> None:
    for text in (MARKUP, "second", "third"):
        server.call("POST", "examples", {"text": text, "route": "code"})
    user.open(server, "changes")
    expect(user.page.locator(".list .words")).to_have_text(["third", "second", MARKUP])
    user.sees_only_text(MARKUP)

    user.activate("Undo #2")
    user.is_told("Undid #2")
    assert lessons(server) == [(MARKUP, "code"), ("third", "code")]
    user.activate("Roll back to #1")
    user.activate("Roll back")
    user.is_told("Rolled back")
    assert lessons(server) == [(MARKUP, "code")]
    assert server.get("routers")[0]["frozen"]

    user.activate("Thaw learning")
    user.is_told("Learning goes on")
    assert not server.get("routers")[0]["frozen"]
    user.activate("Refit")
    user.is_told("The refit")
    outcome = user.page.get_by_role("region", name="Last refit").locator(".badge")
    expect(outcome).not_to_have_text("Running")
    expect(outcome).to_have_text(server.get("routers")[0]["refit"]["outcome"].capitalize())
    user.activate("Freeze learning")
    user.is_told("frozen")
    assert server.get("routers")[0]["frozen"]


def test_a_long_history_is_paged_from_its_end(server: Server, user: User) -> None:
    server.call("POST", "examples", {"text": "the first", "route": "code"})
    server.call("POST", "changes/1/undo", {})
    for _ in range(110):
        server.call("POST", "routes/code/disable", {})
        server.call("POST", "routes/code/enable", {})
    user.open(server, "changes")
    numbers = user.page.locator(".list .number")
    for shown in (100, 200):
        expect(numbers).to_have_count(shown)
        user.page.locator(".more button").press("Enter")
    expect(numbers).to_have_count(222)
    assert numbers.all_inner_texts() == [f"#{number}" for number in range(222, 0, -1)]
    expect(user.page.locator(".more button")).to_be_hidden()
    user.page.locator("#statuses").select_option("undone")
    expect(numbers).to_have_text(["#1"])


def test_a_reload_says_what_it_refused_and_set_aside(server: Server, user: User, tmp_path: Path) -> None:
    server.call("POST", "examples", {"text": "what is two and two", "route": "maths"})
    file = tmp_path / "domains.turnout"
    changed = tmp_path / "changed.turnout"
    run("learn", file, "--remove-route", "maths", "-o", changed)
    changed.replace(file)
    user.open(server, "changes")
    user.activate("Reload")
    user.is_told("Reload")
    user.tab_to(user.page.get_by_label("Show"))
    user.page.keyboard.type("Set")
    [aside] = server.get("changes", status="set_aside")
    expect(user.page.locator(".list .flaw")).to_have_text(aside["reason"])

    changed.write_text("not a router")
    changed.replace(file)
    user.activate("Reload")
    expect(user.page.get_by_role("region", name="Last reload")).to_contain_text("Refused")


def test_keys_routers_and_approval(guarded: Server, user: User) -> None:
    for text in (MARKUP, "a bad idea"):
        guarded.call("POST", "feedback", {"router": "two", "text": text, "route": "code"}, ROUTING_KEY)
    user.expected_errors = ["401", "403"]
    user.page.goto(f"{guarded.url}/#review")
    for reason, key in (
        ("needs a key", "wrong"),
        ("does not know", ROUTING_KEY),
        ("routing only", ADMIN_KEY),
    ):
        expect(user.page.get_by_role("dialog")).to_contain_text(reason)
        user.write("Admin key", key, "Enter")
    expect(user.page.locator("main")).to_contain_text("Nothing to review")
    assert user.page.evaluate("[Object.values(sessionStorage), localStorage.length, document.cookie]") == [
        [ADMIN_KEY],
        0,
        "",
    ]
    assert not any(ADMIN_KEY in url for url in user.urls)

    user.tab_to(user.page.get_by_label("Router"))
    user.press("ArrowDown")
    user.sees_only_text(MARKUP, "from app")
    user.tab_to(user.page.locator(".queue > [aria-current]"))
    user.press("a", "d")
    user.is_told("Declined")
    assert [change["status"] for change in guarded.get("changes", router="two")[:2]] == ["applied", "undone"]
    user.press("u", "u")
    expect(user.page.locator(".queue > li")).to_have_count(2)
    assert len(guarded.get("changes", router="two", status="waiting")) == 2
    assert guarded.get("changes", router="one") == []

    user.activate("Forget key")
    expect(user.page.get_by_role("dialog")).to_contain_text("needs a key")
    assert user.page.evaluate("sessionStorage.length") == 0


def test_it_works_behind_a_prefix_and_under_a_strict_policy(server: Server, user: User) -> None:
    def strip_prefix(route: Route) -> None:
        route.continue_(url=route.request.url.replace("/tools/turnout/", "/", 1))

    user.page.route("**/tools/turnout/**", strip_prefix)
    response = user.page.goto(f"{server.url}/tools/turnout/")
    user.write("Prompt", "sing me a song", "Enter")
    expect(user.page.locator(".candidates li")).to_have_count(3)

    assert response
    policy = response.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    user.expected_errors = ["TrustedHTML"]
    refusal = user.page.evaluate(
        "() => { try { document.body.innerHTML = '<b>' } catch (e) { return e.name } }"
    )
    assert refusal == "TypeError"
