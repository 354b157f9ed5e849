import datetime
import enum
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest

import turnout
from support import EXAMPLES, TINY_MODEL, columns, command, example_rows
from turnout import Router

ROWS = example_rows("agents.jsonl")
TEXTS, LABELS = columns(ROWS)
SMALL = {"billing": ["I was charged twice", "send my invoice"], "travel": ["book a flight", "find a hotel"]}


def tiny(*data: Any, **options: Any) -> Router:
    return Router.train(*data, model=TINY_MODEL, **options)


def examples_of(router: Router) -> list[tuple[str, str | None]]:
    return [(row["text"], row["label"]) for row in router.export() if "text" in row]


def test_every_form_of_data_gives_the_commands_router(tmp_path: Path) -> None:
    file = EXAMPLES / "agents.jsonl"
    command("train", file, "--model", TINY_MODEL, "-o", tmp_path / "router")
    version = Router.load(tmp_path / "router").info.version
    by_route: dict[str, list[str]] = {}
    for row in ROWS:
        by_route.setdefault(row["label"], []).append(row["text"])
    frame = pd.DataFrame(
        {"Utterance": TEXTS, "Intent": pd.Categorical(LABELS), "day": datetime.date(2020, 1, 1)}
    )
    frame = frame.assign(image=b"...", score=np.inf, embedding=[np.full(2, np.inf)] * len(frame))
    forms = {
        "lists": (TEXTS, LABELS),
        "arrays": (np.array(TEXTS), pd.Series(LABELS)),
        "conversations": ([[{"role": "user", "content": text}] for text in TEXTS], iter(LABELS)),
        "pairs": (zip(TEXTS, LABELS, strict=True),),
        "tuple": ((TEXTS, LABELS),),
        "series": (pd.DataFrame(ROWS).groupby("label", sort=False)["text"].apply(list),),
        "rows": (ROWS,),
        "routes": (by_route,),
        "columns": ({"text": TEXTS, "label": LABELS},),
        "frame": (frame,),
        "path": (file,),
        "paths": ([str(file)],),
    }
    assert {name: tiny(*data).info.version for name, data in forms.items()} == dict.fromkeys(forms, version)
    named = pd.DataFrame({"text": "unread", "said": TEXTS, "team": LABELS})
    assert tiny(named, text_column="said", label_column="team").info.version == version


def test_options_reach_the_library(tmp_path: Path) -> None:
    flags = "--method latentgate --layers 2 --max-tokens 20 --set layer=2,k=8,sink=false --precision f32"
    command(
        "train", EXAMPLES / "agents.jsonl", "--model", TINY_MODEL, "-o", tmp_path / "router", *flags.split()
    )
    settings = {"layer": 2, "k": np.int64(8), "sink": False}
    router = tiny(ROWS, method="latentgate", layers=2, max_tokens=20, settings=settings, precision="f32")
    assert router.info.version == Router.load(tmp_path / "router").info.version
    assert tiny(ROWS, method="avg-mlp", seed=1).info.version != tiny(ROWS, method="avg-mlp").info.version
    info = tiny(ROWS, max_error=0.1, validation=example_rows("agents_test.jsonl")).info
    assert (info.budget.max_error, info.validated) == (0.1, 60)


@pytest.mark.parametrize(
    "labels",
    [
        [7, 7, 12, None],
        np.array([7, 7, 12, np.nan]),
        pd.array([7, 7, 12, pd.NA], dtype="Int64"),
        pd.Series(["7", "7", "12", None], dtype="string"),
        [np.int8(7), np.float32(7), "12", "oos"],
    ],
)
def test_integers_are_names_and_missing_labels_mean_no_route(labels: Any) -> None:
    texts = ["a", "b", "c", "d"]
    expected = [("a", "7"), ("b", "7"), ("c", "12"), ("d", None)]
    assert examples_of(tiny(texts, labels)) == expected
    router = tiny(pd.DataFrame({"text": texts, "label": labels}))
    assert examples_of(router) == expected
    assert router.route("a", allow=[12]).candidates[0].route == "12"


def test_booleans_and_enums_are_labels() -> None:
    texts, expected = ["a", "b"], [("a", "True"), ("b", "False")]
    for data in (
        (texts, [True, False]),
        (texts, np.array([True, False])),
        (pd.DataFrame({"text": texts, "label": [True, False]}),),
        ({"text": texts, "label": [True, False]},),
        ({True: ["a"], False: ["b"]},),
    ):
        assert sorted(examples_of(tiny(*data))) == expected
    team = enum.Enum("team", {"A": "billing", "B": "travel"})
    router = tiny(texts, [team.A, team.B])
    assert examples_of(router) == [("a", "billing"), ("b", "travel")]
    assert router.route("a", allow=[team.B]).candidates[0].route == "travel"


@pytest.mark.parametrize(
    "keys", [("question", "topic", "billing"), ("query", "route"), ("text", "intent"), ("tools", "version")]
)
def test_each_key_of_a_dict_is_a_route(keys: tuple[str, ...]) -> None:
    assert tiny({key: [f"{key} one", f"{key} two"] for key in keys}).info.routes == sorted(keys)


def test_other_columns_of_a_dict_must_be_named() -> None:
    data = {"query": TEXTS, "route": LABELS}
    assert tiny(data, text_column="query", label_column="route").info.routes == sorted(set(LABELS))
    with pytest.warns(turnout.DataWarning, match="if they are columns") as warnings:
        Router.train(data, model=TINY_MODEL)
    assert warnings[0].filename == __file__


def test_two_rows_are_not_taken_for_pairs() -> None:
    assert examples_of(tiny((["a", "b"], ["x", "y"]))) == [("a", "x"), ("b", "y")]
    assert tiny(pd.Series(SMALL)).info.version == tiny(SMALL).info.version
    assert tiny(ROWS, validation=columns(example_rows("agents_test.jsonl"))).info.validated == 60


def test_an_export_trains_the_same_router_without_a_warning() -> None:
    for router in (
        tiny(SMALL),
        tiny(SMALL, routes={"weather": "Rain and sun"}),
        tiny(EXAMPLES / "routes.yaml"),
    ):
        assert tiny(router.export()).info.version == router.info.version


def test_routes_are_described_beside_the_examples() -> None:
    router = tiny(SMALL, routes={"billing": {"target": "big", "min_confidence": 0.9}, "version": "Releases"})
    assert [(route.name, route.target, route.min_confidence) for route in router.info.details] == [
        ("billing", "big", 0.9),
        ("travel", None, None),
        ("version", None, None),
    ]


def test_what_is_skipped_is_a_warning() -> None:
    with pytest.warns(turnout.DataWarning, match="skipped an empty example") as warnings:
        Router.train(SMALL | {"other": ["", "hello there"]}, model=TINY_MODEL)
    assert warnings[0].filename == __file__


def holding_itself() -> Any:
    data: dict[str, Any] = {}
    data["a"] = data
    return data


@pytest.mark.parametrize(
    ("data", "options", "error", "message"),
    [
        ((), {}, TypeError, "nothing to train on"),
        ((TEXTS,), {}, turnout.Error, "no file 'reset my password'; if these are texts, give labels"),
        (("ab", ["x", "y"]), {}, TypeError, "data: expected a list of texts"),
        ((["a", "b"], "xy"), {}, TypeError, "labels: expected a list"),
        ((["a", "b"], ["x"]), {}, turnout.Error, "2 texts for 1 labels"),
        ((["a", None], ["x", "y"]), {}, turnout.Error, 'data:2: "text" is null'),
        ((["a", b"b"], ["x", "y"]), {}, TypeError, "not bytes"),
        ((["a", object()], ["x", "y"]), {}, TypeError, "not object"),
        ((["a", "b"], ["x", 1.5]), {}, turnout.Error, 'data:2: "label" is 1.5'),
        ((["a", "b"], ["x", "x"]), {}, turnout.Error, "two"),
        (((("a", "x"), ("b", "y")),), {}, turnout.Error, "could be two pairs, or texts and labels"),
        ((SMALL | {"text": ["a", "b"], "label": ["c", "d"]},), {}, turnout.Error, "has 'billing' beside"),
        ((SMALL | {"routes": ["to Rome"]},), {}, turnout.Error, "no key 'billing'"),
        ((pd.Series([["a"], ["b"]], index=["x", "x"]),), {}, turnout.Error, "names a route twice"),
        (("missing.csv",), {}, FileNotFoundError, "missing.csv"),
        ((["missing.csv"],), {}, FileNotFoundError, "missing.csv"),
        (([],), {}, turnout.Error, "has no examples"),
        ((holding_itself(),), {}, turnout.Error, "holds itself"),
        ((pd.DataFrame({"a": ["x"], "b": ["y"]}),), {}, turnout.Error, "name them with text_column="),
        ((ROWS,), {"label_column": "team"}, turnout.UsageError, "team"),
        ((SMALL,), {"method": "magic"}, turnout.UsageError, "magic"),
        ((SMALL,), {"precision": "int4"}, turnout.UsageError, "use int8 or f32"),
        ((SMALL,), {"max_error": 2}, turnout.UsageError, "error"),
        ((SMALL,), {"threads": -1}, turnout.UsageError, "threads"),
        ((SMALL,), {"threads": "2"}, TypeError, "threads: expected an int"),
        ((SMALL,), {"progress": True}, TypeError, "progress: expected a function"),
        ((SMALL,), {"epochs": 3}, TypeError, "no option 'epochs'"),
    ],
)
def test_bad_data_is_named(data: Any, options: Any, error: Any, message: str) -> None:
    with pytest.raises(error, match=message):
        tiny(*data, **options)


def test_an_exception_from_progress_ends_training() -> None:
    with pytest.raises(ZeroDivisionError):
        tiny(ROWS, progress=lambda task, done, total: 1 / 0)


def test_learning_returns_another_router(shop: Router) -> None:
    text = "my parcel never arrived"
    learned = shop.learn(
        [text], ["delivery"], rename={"refunds": "invoices"}, remove_routes=["delete_account"]
    )
    assert learned.route(text).route == "delivery"
    assert learned.info.routes == ["delivery", "invoices", "sign_in"]
    assert "delivery" not in shop.info.routes

    identifier = learned.route(text, explain=True).explanation.nearest[0].example
    for removed in (text, identifier):
        left = examples_of(learned.learn(remove_examples=[removed]))
        assert left == [example for example in examples_of(learned) if example[0] != text]
    with pytest.raises(TypeError, match="remove_routes: expected a list of routes, not str"):
        shop.learn(remove_routes="refunds")

    refit = learned.refit(check=[(text, "delivery")])
    assert (refit.kept, refit.held_out, refit.after, refit.router.info.unfitted) == (True, 1, 1, 0)


def test_saving_can_leave_the_texts_out(shop: Router, tmp_path: Path) -> None:
    shop.save(tmp_path / "router", examples=False)
    assert b"charged twice" not in (tmp_path / "router").read_bytes()
    assert b"charged twice" in shop.to_bytes()
    assert Router.load(tmp_path / "router").route("refund me") == shop.route("refund me")
