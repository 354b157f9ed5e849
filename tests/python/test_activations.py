import gc
import pickle
import statistics
import subprocess
import sys
import warnings
import weakref
from array import array
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

import turnout
from support import ROOT, TINY_MODEL, python
from turnout import Error, Router, UsageError
from turnout.activations import (
    Backbone,
    BackboneInfo,
    BackboneWarning,
    Prefill,
    Prompt,
    Tap,
    Tokenization,
    backbone_of,
    taps_of,
)

INFO = BackboneInfo("toy", "letters", "f32", layers=2, max_tokens=64, vocabulary=27, widths={"hidden": 27})
DATA = {"early": ["abba", "cab", "bad cad", "dab"], "late": ["zyx", "wry zz", "xyzzy", "yow"]}
ROWS = [[1.0, 8.0], [3.0, -2.0], [4.0, 5.0], [0.0, 6.0], [9.0, 9.0]]
MIDDLE = Prompt([7] * 5, 1, 4)


def floats(rows: list[list[float]]) -> "array[float]":
    return array("f", [value for row in rows for value in row])


def one_hot(prefill: Prefill) -> "array[float]":
    return floats([[float(token == letter) for letter in range(27)] for token in prefill.prompt.ids])


class Letters(Backbone):
    """A token is a letter, and its state at every layer says which."""

    def __init__(self, info: BackboneInfo = INFO) -> None:
        self.described = info

    def info(self) -> BackboneInfo:
        return self.described

    def tokenization(self) -> Tokenization:
        return Tokenization(prefix=[0])

    def encode(self, text: str, special: bool) -> list[int]:
        return [ord(letter) - 96 for letter in text if "a" <= letter <= "z"]

    def run(self, prefills: list[Prefill]) -> None:
        for prefill in prefills:
            for layer in range(3):
                prefill.add(layer, "hidden", one_hot(prefill))


@pytest.fixture(scope="module")
def router() -> Router:
    return Letters().train(DATA)


@contextmanager
def raises(kind: type[Exception], words: str) -> Iterator[None]:
    with pytest.raises(kind) as caught:
        yield
    assert words in str(caught.value)


@pytest.mark.parametrize("chunk", [1, 2, 5])
def test_pools_the_span_however_it_is_cut(chunk: int) -> None:
    taps = [
        Tap(1, "q", 2, pooling) for pooling in ("mean", "first", "last", "max", "moments", "norm_moments")
    ]
    prefill = Prefill.of_taps(taps, MIDDLE)
    assert prefill.stages == (tuple(taps),)
    assert (prefill.wants(1, "q"), prefill.wants(1), prefill.wants(1, "q", normalised=True)) == (
        True,
        False,
        False,
    )
    for first in range(0, 5, chunk):
        prefill.add(1, "q", floats(ROWS[first : first + chunk]), first_token=first)
    norms = [((x * x + y * y) / 2) ** 0.5 for x, y in ROWS[1:4]]
    expected = [
        7 / 3,
        3,
        3,
        -2,
        0,
        6,
        4,
        6,
        7 / 3,
        3,
        13 / 3,
        19,
        statistics.mean(norms),
        statistics.variance(norms),
    ]
    assert list(prefill.features()) == pytest.approx(expected, rel=1e-5)
    assert len(expected) == sum(tap.size for tap in taps)


def test_takes_a_matrix_and_refuses_what_is_no_prompts_floats() -> None:
    prefill = Prefill.of_taps([Tap(0, "hidden", 2)], MIDDLE)
    raw = memoryview(floats(ROWS).tobytes())
    for values in (ROWS, None, "text", raw, array("d", [0.0] * 10)):
        with raises(TypeError, "float32"):
            prefill.add(0, "hidden", values)
    with raises(UsageError, "rows of 5 floats"):
        prefill.add(0, "hidden", raw.cast("f", (2, 5)))
    with raises(UsageError, "several prompts"):
        prefill.add(0, "hidden", raw.cast("f", (5, 1, 2)))
    with raises(UsageError, "no site 'query'"):
        prefill.add(0, "query", raw.cast("f"))
    with raises(Error, "NaN"):
        prefill.add(0, "hidden", array("f", [float("nan")] * 10))
    with raises(Error, "0 of its 3 pooled tokens"):
        prefill.features()
    assert prefill.add(0, "hidden", raw.cast("f", (1, 5, 2)))
    assert list(prefill.features()) == pytest.approx([7 / 3, 3])
    with raises(UsageError, "only gathers features"):
        prefill.decision()
    with raises(TypeError, "pool_begin"):
        Prefill.of_taps([Tap(0, "hidden", 2)], Prompt([1], -1, 1))


def test_scales_multiply_the_rows() -> None:
    prefill = Prefill.of_taps([Tap(0, "hidden", 2)], MIDDLE)
    with raises(TypeError, "scales"):
        prefill.add(0, "hidden", floats(ROWS), scales=[1.0] * 5)
    with raises(Error, "5 rows have 3 scales"):
        prefill.add(0, "hidden", floats(ROWS), scales=array("f", [1] * 3))
    assert prefill.add(0, "hidden", floats(ROWS), scales=array("f", [9, 3, 0, 0, 9]))
    assert list(prefill.features()) == pytest.approx([3, -2])


def test_a_class_is_a_backbone(router: Router) -> None:
    assert [d.candidates[0].route for d in router.route_batch(["bac", "zzy"])] == ["early", "late"]
    assert backbone_of(router) == INFO
    assert router.learn({"middle": ["mnm nm", "lmn"]}).route("nml").candidates[0].route == "middle"


def test_raw_and_pooled_values_give_the_routers_decision(router: Router) -> None:
    raw = Prefill(router, "a cab", top_k=1)
    assert raw.prompt == Prompt([0, 1, 3, 1, 2], 1, 5)
    assert raw.stages == taps_of(router)
    Letters().run([raw])
    pooled = Prefill(router, raw.prompt, top_k=1)
    assert pooled.add_pooled(0, raw.features())
    assert raw.decision() == pooled.decision() == router.route("a cab", top_k=1)
    assert Prefill(router, "").decision().verdict == "out_of_scope"


def test_a_file_opens_on_its_own_model_alone(router: Router, tmp_path: Path) -> None:
    router.save(file := tmp_path / "router")
    assert Letters().load(file).route("cab") == router.route("cab")
    with pytest.warns(BackboneWarning, match="made on toy in f32 and runs on toy in bf16"):
        Letters(replace(INFO, number_type="bf16")).load(file)
    with raises(Error, "made with the model letters, not digits"):
        Letters(replace(INFO, model="digits")).load(file)
    Router.train(DATA, model=TINY_MODEL).save(file)
    with raises(Error, "not letters"):
        Letters().load(file)


def test_our_engine_warns_of_a_router_from_another_but_not_again_in_a_pickle(tmp_path: Path) -> None:
    model = ROOT / "tests/fixtures/models/llama"

    class Twin(Letters):
        def run(self, prefills: list[Prefill]) -> None:
            for prefill in prefills:
                rows = [[float(token == place) for place in range(48)] for token in prefill.prompt.ids]
                for layer in range(4):
                    prefill.add(layer, "hidden", floats(rows))

    shape = backbone_of(Router.train(DATA, model=model))
    Twin(replace(shape, engine="toy")).train(DATA, method="cosine-centroids").save(
        file := tmp_path / "router"
    )
    with pytest.warns(turnout.BackboneWarning, match="made on toy") as caught:
        moved = Router.load(file, model=model)
        Router.from_bytes(file.read_bytes(), model=model)
    assert [warning.filename for warning in caught] == [__file__] * 2
    with warnings.catch_warnings(action="error"):
        assert pickle.loads(pickle.dumps(moved)).route("cab") == moved.route("cab")


DAEMONS = """
import threading, time
from test_activations import DATA, Letters
class Slow(Letters):
    def PLACE(self, *arguments):
        time.sleep(0.001)
        return super().PLACE(*arguments)
router = Slow().train(DATA, threads=2)
def keep_busy(texts):
    while True:
        router.route_batch(texts, progress=lambda *_: time.sleep(0.001))
for texts in (["cab"], ["cab", "zyx"] * 20):
    threading.Thread(target=keep_busy, args=(texts,), daemon=True).start()
time.sleep(0.05)
"""


@pytest.mark.parametrize("place", ["run", "encode"])
def test_a_daemon_thread_may_be_in_a_backbone_at_exit(place: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(Path(__file__).parent)
    assert (
        python("-c", DAEMONS.replace("PLACE", place), PYTHONPATH=str(Path(turnout.__file__).parents[1])) == ""
    )


def test_a_pickle_takes_the_backbone_along(router: Router) -> None:
    assert pickle.loads(pickle.dumps(router)).route("cab") == router.route("cab")


def test_threads_share_a_router(router: Router) -> None:
    texts = ["cab", "zyx", "bay"] * 30
    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(router.route_batch, [texts] * 8))
    assert batches == [[router.route(text) for text in texts]] * 8


def test_a_backbones_faults_reach_the_caller(monkeypatch: pytest.MonkeyPatch) -> None:
    kept: list[Prefill] = []
    monkeypatch.setattr(Letters, "run", lambda _, prefills: kept.extend(prefills))
    with raises(Error, "left a prompt unfinished"):
        Letters().train(DATA)
    with raises(UsageError, "lasts only until run() returns"):
        kept[0].wants(0)
    monkeypatch.setattr(Letters, "run", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Letters().train(DATA)
    monkeypatch.setattr(Letters, "encode", lambda *_: None)
    with raises(TypeError, "encode(): expected a list of token ids"):
        Letters().train(DATA)
    with raises(TypeError, "layers: expected an int"):
        Letters(replace(INFO, layers="two")).train(DATA)


def test_a_backbone_lives_as_long_as_its_routers_even_in_a_cycle() -> None:
    backbone = Letters()
    learned = backbone.train(DATA).learn({"early": ["add a"]})
    vars(backbone)["router"] = learned
    alive = weakref.ref(backbone)
    del backbone
    gc.collect()
    assert learned.route("zzz").candidates[0].route == "late"
    del learned
    gc.collect()
    assert alive() is None


def test_without_pytorch_its_module_says_what_to_install() -> None:
    program = "import sys; sys.modules['torch'] = None; import turnout.activations, turnout.torch"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert "no module 'torch'; install turnout[torch]" in result.stderr
