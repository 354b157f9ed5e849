"""Imports, stubs, pickles, forks and signals."""

import copy
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import turnout
from support import EXAMPLES, ROOT, TINY_MODEL, command, python
from turnout import Router


def test_importing_needs_only_the_standard_library() -> None:
    code = "import sys, turnout; print(turnout.__version__, *sys.modules)"
    version, *modules = python("-S", "-c", code).split()
    assert version in command("--version").split()
    assert {name.split(".")[0] for name in modules} - sys.stdlib_module_names == {"__main__", "turnout"}
    assert not {"asyncio", "tempfile"} & set(modules)


def test_the_module_runs_the_command() -> None:
    assert python("-m", "turnout", "--version") == command("--version")


def test_public_classes_have_public_modules_and_room_for_more_fields(agents: Router) -> None:
    for kind in (getattr(turnout, name) for name in turnout.__all__):
        if isinstance(kind, type):
            assert (kind.__module__, getattr(kind, "__match_args__", ())) == ("turnout", ())
    assert b"turnout._" not in pickle.dumps([agents, agents.info, agents.evaluate(["hello"], [None])])


def test_the_stubs_match_the_module(tmp_path: Path) -> None:
    run = [
        sys.executable,
        "-m",
        "mypy.stubtest",
        "turnout._core",
        "--concise",
        "--mypy-config-file",
        ROOT / ".mypy.ini",
    ]
    result = subprocess.run(run, capture_output=True, text=True, cwd=tmp_path, check=False)
    # True of all that nanobind makes. An allowlist goes by name, and would also hide a missing function.
    usual = "metaclass differs|__init__ is inconsistent|is not a function|stub is a staticmethod"
    lines = (result.stdout + result.stderr).splitlines()
    assert lines
    assert [line for line in lines if not re.search(usual, line)] == []


def test_a_pickle_holds_the_model_only_of_a_bundle(tmp_path: Path) -> None:
    model = shutil.copytree(TINY_MODEL, tmp_path / "model")
    router = Router.train(EXAMPLES / "agents.jsonl", model=model)
    bundle = Router.from_bytes(router.to_bytes(bundle=True)).learn(["hello"], ["greeting"])
    pickled, pickled_bundle = pickle.dumps(router), pickle.dumps(bundle)
    assert pickle.loads(pickled).route("reset it", explain=True) == router.route("reset it", explain=True)
    assert copy.deepcopy(router) is router
    contents = router.to_bytes()

    moved = model.rename(tmp_path / "moved")
    assert pickle.loads(pickled_bundle).route("reset it") == bundle.route("reset it")
    with pytest.raises(turnout.Error, match="say with model= where"):
        pickle.loads(pickled)
    found = Router.from_bytes(contents, model=moved)
    assert pickle.loads(pickle.dumps(found)).route("reset it") == router.route("reset it")


FORKS = """
import multiprocessing, os, sys, threading, turnout
router, unused = (turnout.Router.load(sys.argv[1], threads=3) for _ in range(2))
texts = ["reset my password", "book me a flight"] * 20
expected = router.route_batch(texts)

def route(text):
    return router.route(text)

def keep_busy():
    while not done.is_set():
        router.route_batch(texts)

done = threading.Event()
busy = threading.Thread(target=keep_busy)
busy.start()
with multiprocessing.get_context("fork").Pool(2) as pool:
    done.set()
    assert pool.map(route, texts) == expected
busy.join()

if child := os.fork():
    print(os.waitpid(child, 0)[1])
else:
    assert router.route_batch(texts) == expected
    del router, unused  # whose threads are not here to be joined
"""


def test_a_forked_child_routes_and_exits(agents_file: Path) -> None:
    assert python("-c", FORKS, agents_file) == "0\n"


INTERRUPTS = """
import os, signal, sys, threading, turnout
signal.signal(signal.SIGINT, signal.default_int_handler)
router = turnout.Router.load(sys.argv[1], threads=1)
texts = [f"{number} " + "a b " * 100 for number in range(20_000)]
threading.Timer(1.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    WORK
except KeyboardInterrupt:
    print(router.route("reset my password").route)
"""


@pytest.mark.parametrize(
    "work",
    [
        "router.route_batch(texts, early_exit=False)",
        "turnout.Router.train(texts, [0, 1] * 10_000, model='small', precision='f32', threads=1)",
    ],
)
def test_ctrl_c_ends_minutes_of_work(agents_file: Path, work: str) -> None:
    assert python("-c", INTERRUPTS.replace("WORK", work), agents_file) == "account_access\n"


def test_a_daemon_thread_may_be_routing_at_exit(agents_file: Path) -> None:
    code = """
import sys, threading, time, turnout
router = turnout.Router.load(sys.argv[1])
def keep_busy():
    while True:
        router.route("reset my password")
threading.Thread(target=keep_busy, daemon=True).start()
time.sleep(0.1)
"""
    assert python("-c", code, agents_file) == ""
