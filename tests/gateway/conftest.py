import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import TOY_ROUTER, Gateway, Upstream
from providers import Provider


@pytest.fixture
def cleanup() -> Iterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def upstream(cleanup: ExitStack) -> Upstream:
    server = Upstream()
    cleanup.callback(server.stop)
    return server


@pytest.fixture
def spare(cleanup: ExitStack) -> Upstream:
    server = Upstream()
    cleanup.callback(server.stop)
    return server


@pytest.fixture
def east(cleanup: ExitStack) -> Provider:
    server = Provider("east")
    cleanup.callback(server.stop)
    return server


@pytest.fixture
def west(cleanup: ExitStack) -> Provider:
    server = Provider("west")
    cleanup.callback(server.stop)
    return server


@pytest.fixture
def serve(tmp_path: Path, cleanup: ExitStack) -> Callable[..., Gateway]:
    def start(
        *flags: str | Path,
        gateway: object = None,
        router: object = None,
        log: object = None,
        **environment: str,
    ) -> Gateway:
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        arguments = [*([router] if router else TOY_ROUTER), *flags]
        if gateway:
            (folder / "config.yaml").write_text(json.dumps({"gateway": gateway, "log": log}))
            arguments += ["--config", folder / "config.yaml"]
        server = Gateway(folder, arguments, environment)
        cleanup.callback(server.stop)
        return server

    return start


@pytest.fixture
def lone(serve: Callable[..., Gateway], upstream: Upstream) -> Gateway:
    return serve("--upstream", upstream.url)


@pytest.fixture
def pair(serve: Callable[..., Gateway], upstream: Upstream, spare: Upstream) -> Gateway:
    """Digits go to `upstream`, and all else to `spare`."""
    first = {"name": "first", "url": upstream.url, "key_env": "FIRST", "models": "digits", "tools": True}
    second = {"name": "second", "url": spare.url, "key_env": "SECOND", "tools": True, "images": True}
    upstreams = [first | {"first_byte_seconds": 1, "stall_seconds": 1}, second]
    gateway = {"upstreams": upstreams, "default": {"upstream": "second", "model": "plain"}}
    return serve(gateway=gateway, FIRST="sk-first-secret", SECOND="sk-second-secret")


@pytest.fixture
def rivals(serve: Callable[..., Gateway], east: Provider, west: Provider) -> Gateway:
    """Digits go to `east`, and all else to `west`. Both speak every protocol."""
    upstreams = [east.settings("digits", stall_seconds=1), west.settings("letters")]
    return serve(gateway={"upstreams": upstreams, "default": "letters"})
