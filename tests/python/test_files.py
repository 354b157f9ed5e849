"""What a router's file can and cannot make the package do, and what the package leaves on the disk."""

import pickle
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import TINY_MODEL, mock_llm
from turnout import Router, UsageError

ROUTES = {"billing": "Invoices", "travel": "Flights"}


def test_only_a_url_that_the_user_gave_is_asked(tmp_path: Path) -> None:
    asked = []
    file = tmp_path / "theirs.turnout"
    with (
        mock_llm(lambda body: asked.append(body) or "billing") as theirs,
        mock_llm(lambda _: "travel") as mine,
    ):
        trained = Router.train(routes=ROUTES, method="llm", settings={"url": theirs, "model": "m"})
        trained.save(file)
        loaded = Router.load(file)
        for router in (loaded, Router.from_bytes(file.read_bytes()), pickle.loads(pickle.dumps(loaded))):
            with pytest.raises(UsageError, match="sends nothing to the URL in its file"):
                router.route("my secret")
        for router in (
            Router.load(file, llm={"url": mine}),
            Router.from_bytes(file.read_bytes(), llm={"url": mine}),
        ):
            assert pickle.loads(pickle.dumps(router)).route("a text").route == "travel"
        assert not asked
        assert pickle.loads(pickle.dumps(trained)).route("a text").route == "billing"


def test_a_kill_during_to_bytes_leaves_no_file(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    program = f"""
import os, pathlib, turnout
router = turnout.Router.train(routes={ROUTES!r}, model={str(TINY_MODEL)!r})
pathlib.Path.read_bytes = lambda _: os.kill(os.getpid(), 9)
router.to_bytes()
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == -signal.SIGKILL
    assert not list(tmp_path.iterdir())
