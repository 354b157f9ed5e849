"""A real `turnout serve` on loopback, and a user who has only a keyboard."""

import http.client
import json
import os
import subprocess
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import ConsoleMessage, Locator, Page, expect

TURNOUT = os.environ.get("TURNOUT", "build/turnout")
ADMIN_KEY = "admin-key-of-the-tests"
ROUTING_KEY = "routing-key-of-the-tests"
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b> &amp;'
ODD_ROUTE = "a/b \"c\" 'd' <b>e</b> 50%?#&+ שלום"
KEY_TOWARDS = """target => {
  const focused = document.activeElement;
  if (target !== focused)
    return target.compareDocumentPosition(focused) & Node.DOCUMENT_POSITION_FOLLOWING ? "Shift+Tab" : "Tab";
  if (getComputedStyle(target).outlineStyle === "none") throw new Error("The focus is not visible.");
  return null;
}"""


def run(*arguments: str | Path) -> None:
    subprocess.run([TURNOUT, *arguments, "--quiet"], check=True, stdout=subprocess.DEVNULL)


class Server:
    def __init__(self, *arguments: str | Path) -> None:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TURNOUT_")}
        command = [TURNOUT, "serve", *arguments, "--host", "127.0.0.1", "--port", "0", "--threads", "1"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
        assert self.process.stdout
        with self.process.stdout as output:
            self.url: str = output.readline().strip()
        assert self.url.startswith("http://127.0.0.1:"), "turnout serve did not start"

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def call(self, method: str, path: str, body: object = None, key: str = ADMIN_KEY) -> Any:
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=10)
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key}"}
        connection.request(method, f"/v1/{path}", None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        answer = json.load(response)
        connection.close()
        assert response.status < 300, answer
        return answer

    def get(self, things: str, **query: str) -> list[Any]:
        return list(self.call("GET", f"{things}?{urlencode(query)}")[things])


class User:
    """Also records what the browser complains of, and every address that it asks for."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.errors: list[str] = []
        self.urls: list[str] = []
        # Chromium logs each refused call; a test names those that it provokes.
        self.expected_errors: list[str] = []
        page.on("console", self.on_message)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.urls.append(request.url))

    def on_message(self, message: ConsoleMessage) -> None:
        is_expected = any(part in message.text for part in self.expected_errors)
        if message.type in ("error", "warning") and not is_expected:
            self.errors.append(message.text)

    def open(self, server: Server, view: str) -> None:
        self.page.goto(f"{server.url}/#{view}")
        self.sees_heading(view.capitalize())

    def sees_heading(self, text: str) -> None:
        expect(self.page.get_by_role("heading", level=1)).to_contain_text(text)

    def is_told(self, text: str) -> None:
        expect(self.page.locator(".notices")).to_contain_text(text)

    def press(self, *keys: str) -> None:
        for key in keys:
            self.page.keyboard.press(key)

    def tab_to(self, target: Locator) -> None:
        for _ in range(60):
            key = target.evaluate(KEY_TOWARDS)
            if key is None:
                return
            self.press(key)
        raise AssertionError(f"Tab does not reach {target}")

    def activate(self, name: str, role: Any = "button") -> None:
        dialog = self.page.get_by_role("dialog")
        scope = dialog if dialog.count() else self.page
        self.tab_to(scope.get_by_role(role, name=name, exact=True))
        self.press("Enter")

    def write(self, label: str, text: str, *keys: str) -> None:
        self.tab_to(self.page.get_by_label(label, exact=True))
        self.press("Control+a", "Delete")
        self.page.keyboard.insert_text(text)
        self.press(*keys)

    def sees_only_text(self, *texts: str) -> None:
        """Each is shown letter for letter, none became an element, and none made the page wider."""
        for text in texts:
            expect(self.page.locator("main")).to_contain_text(text)
        expect(self.page.locator("main img, main b, .notices img, .notices b")).to_have_count(0)
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
