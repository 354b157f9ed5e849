import json
import pickle
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

from support import EXAMPLES, command, example_rows
from turnout import Router, UsageError

EASY = "What is the capital of Norway?"
HARD = "Prove that every finite integral domain is a field, and give a counterexample if it is infinite."


@pytest.fixture(scope="module")
def llms() -> Router:
    return Router.train(pd.read_csv(EXAMPLES / "llm_calls.csv"), quality=0.9)


def test_candidates_carry_quality_and_cost(llms: Router) -> None:
    decision = llms.route(EASY)
    cheap, strong = decision.candidates
    assert (decision.route, llms.route(HARD).route) == ("cheap", "strong")
    assert 0 < cheap.cost < strong.cost
    assert decision.to_dict()["candidates"][0]["quality"] == cheap.quality
    assert pickle.loads(pickle.dumps(decision)) == pickle.loads(pickle.dumps(llms)).route(EASY)
    outcomes = pickle.loads(pickle.dumps(llms.info)).outcomes
    assert (outcomes.quality, outcomes.best_model, outcomes.models[0].outcomes) == (0.9, "strong", 90)


def test_a_call_or_a_request_sets_the_dial(llms: Router) -> None:
    requests = [HARD, {"text": HARD, "quality": 0.95}, {"text": HARD, "quality": "high"}]
    assert [one.route for one in llms.route_batch(requests, quality=0.3)] == ["cheap", "strong", "cheap"]
    with pytest.raises(UsageError, match="quality cannot be 98"):
        llms.route(HARD, quality=98)


def test_evaluation_is_that_of_the_command(llms: Router, tmp_path: Path) -> None:
    llms.save(tmp_path / "llms.turnout")
    printed = command("eval", tmp_path / "llms.turnout", EXAMPLES / "llm_test.jsonl", "--json")
    assert asdict(llms.evaluate_outcomes(example_rows("llm_test.jsonl"))) == json.loads(printed)
    with pytest.raises(UsageError, match="evaluate_outcomes"):
        llms.evaluate(example_rows("llm_test.jsonl"))
