import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import ADMIN_KEY, ROUTING_KEY, Server, User, run
from playwright.sync_api import Browser, expect, sync_playwright

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT_MS = 10_000


@pytest.fixture(scope="session")
def trained(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A router of the routes code, maths and text. It is never sure enough, so every request is doubtful."""
    file = tmp_path_factory.mktemp("router") / "domains.turnout"
    unsure = [f"--min-confidence={route}=1" for route in ("code", "maths", "text")]
    model = ROOT / "tests/fixtures/models/bert"
    run("train", ROOT / "examples/domains.jsonl", "--model", model, *unsure, "-o", file)
    return file


@pytest.fixture
def server(trained: Path, tmp_path: Path) -> Iterator[Server]:
    started = Server(shutil.copy(trained, tmp_path))
    yield started
    started.stop()


@pytest.fixture
def sampled(tmp_path: Path) -> Iterator[Server]:
    """It draws every request, and routes some of them."""
    file = tmp_path / "domains.turnout"
    run("train", ROOT / "examples/domains.jsonl", "--model", ROOT / "tests/fixtures/models/bert", "-o", file)
    started = Server(file, "--sample", "100%")
    yield started
    started.stop()


@pytest.fixture
def guarded(trained: Path, tmp_path: Path) -> Iterator[Server]:
    """With keys, and two routers whose feedback waits for approval."""
    config = {
        "store": "store.sqlite",
        "routers": [{"name": name, "file": str(trained), "needs_approval": True} for name in ("one", "two")],
        "keys": [
            {"name": "operator", "kind": "admin", "secret": ADMIN_KEY},
            {"name": "app", "kind": "routing", "secret": ROUTING_KEY},
        ],
    }
    (tmp_path / "turnout.yaml").write_text(json.dumps(config))
    started = Server("--config", tmp_path / "turnout.yaml")
    yield started
    started.stop()


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium")
    assert chromium, "Install chromium."
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def user(browser: Browser) -> Iterator[User]:
    with browser.new_context(viewport={"width": 1000, "height": 800}) as context:
        context.set_default_timeout(TIMEOUT_MS)
        watched = User(context.new_page())
        yield watched
    assert watched.errors == []
    front = watched.urls[0].split("#")[0]
    assert [url for url in watched.urls if not url.startswith(front)] == []
