import json
import shutil
from http.client import HTTPConnection
from urllib.parse import urlsplit

from harness import MARKUP, Server
from playwright.sync_api import expect


def test_a_match_is_shown_cleared_and_confined_again(trained, tmp_path, user):
    restriction = {
        "route": "code",
        "to": "local",
        "threshold": 1,
        "sentences": False,
        "patterns": {MARKUP: "EMP-[0-9]+"},
    }
    (tmp_path / "c.yaml").write_text(json.dumps({"gateway": {"restrictive": restriction}}))
    # The one request is refused, so nothing is sent to that upstream.
    server = Server(
        shutil.copy(trained, tmp_path), "--config", tmp_path / "c.yaml", "--upstream", "http://127.0.0.1:1"
    )
    try:
        connection = HTTPConnection(urlsplit(server.url).netloc, timeout=10)
        body = {"model": "cloud", "messages": [{"role": "user", "content": "badge EMP-77"}]}
        connection.request(
            "POST", "/v1/chat/completions", json.dumps(body), {"Content-Type": "application/json"}
        )
        assert connection.getresponse().status == 403
        connection.close()

        user.open(server, "restrictions")
        user.sees_only_text("messages[0].content", "bytes 6 to 12", "refused: confined", MARKUP)
        expect(user.page.locator("main")).not_to_contain_text("EMP-77")
        user.write("A text, or a request's JSON body", "badge EMP-77")
        user.activate("Screen")
        expect(user.page.locator("blockquote")).to_have_text("EMP-77")
        fingerprint = server.call("POST", "screen", {"text": "EMP-77"})["matches"][0]["fingerprint"]
        user.activate(f"Clear {fingerprint}")
        expect(user.page.locator(".outcome")).to_have_text("Passes")
        user.activate(f"Confine {fingerprint} again")
        expect(user.page.locator(".outcome")).to_have_text("Confined")
    finally:
        server.stop()
