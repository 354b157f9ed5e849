"""From descriptions and a log to a measured error, and a request's own routes."""

import csv
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pytest

from support import EXAMPLES, command, mock_llm
from turnout import Router, UsageError, read_traffic

ROUTES, LOG = EXAMPLES / "helpdesk/routes.yaml", EXAMPLES / "helpdesk/log.csv"
TEAMS = ["laptops", "vpn", "email", "office_network", "security", "sign_in", "licences", "purchasing"]
PLAIN = ["SAML error when signing in to jira", "can I get a static IP for a test rig", "who won the match?"]
REFUSALS = {
    "no need to renew my software licence": "licences",
    "please do not delete my email": "email",
    "don't repair my laptop": "laptops",
}


@pytest.fixture(scope="module")
def helpdesk() -> Router:
    return Router.train(routes=ROUTES, traffic=LOG, model="small")


def test_a_log_teaches_what_it_teaches_the_command(helpdesk: Router, tmp_path: Path) -> None:
    command("train", ROUTES, "--traffic", LOG, "--model", "small", "-o", tmp_path / "router")
    assert helpdesk.info.version == Router.load(tmp_path / "router").info.version
    requests = read_traffic(LOG)
    assert helpdesk.info.traffic == len(requests) > 300
    assert Router.train(routes=ROUTES, traffic=requests, model="small").info.version == helpdesk.info.version
    assert len(read_traffic(LOG, most=10)) == 10


def test_rows_that_are_filled_in_measure_the_error(helpdesk: Router) -> None:
    with (EXAMPLES / "helpdesk/labels.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    counts = Router.train(rows, routes=ROUTES, traffic=LOG, model="small").info.sample_routing
    assert counts.examples + counts.negatives == sum(row["drawn"] == "random" for row in rows)
    assert counts.routed_right > 4 * (counts.routed_wrong + counts.negatives_routed)

    selection = helpdesk.choose_for_labelling(LOG, 10)
    assert [row["drawn"] for row in selection.rows].count("random") == 4
    assert {row["label"] for row in selection.rows} == {""}
    assert all(group.requests >= len(group.texts) > 0 for group in selection.groups)
    selection.rows[0]["label"] = "oos"
    with pytest.warns(UserWarning, match="skipped"):
        assert Router.train(selection.rows, routes=ROUTES, model="small").info.negatives == 1
    with pytest.raises(UsageError, match="random share"):
        helpdesk.choose_for_labelling(["hello"], random_share=2)


def test_a_judge_labels_them(helpdesk: Router) -> None:
    with mock_llm(lambda _: "none") as url:
        rows = helpdesk.choose_for_labelling(
            read_traffic(LOG, most=20), 3, judge={"url": url, "model": "m"}
        ).rows
    assert [(row["label"], row["labelled_by"]) for row in rows] == [("oos", "model")] * 3


def test_any_router_chooses_among_a_requests_tools(agents: Router) -> None:
    tools = json.loads((EXAMPLES / "tools.json").read_text())["tools"]
    texts = ["will it rain in Oslo?", "tell me a joke about penguins", "don't delete the file called draft"]
    rain, joke, refusal = agents.route_batch({"text": text, "routes": tools} for text in texts)
    assert (rain.route, joke.route, refusal.route) == ("get_forecast", None, None)
    assert refusal.declined == "delete_file"


def test_a_router_of_descriptions_tells_refusals(helpdesk: Router) -> None:
    assert helpdesk.route("don't order a new laptop for me").route is None
    tools = [{"name": "delete_file", "description": "Delete a file from disk"}, {"name": "create_issue"}]
    assert helpdesk.route({"text": "don't delete notes.txt", "routes": tools}).declined == "delete_file"
    assert helpdesk.route({"text": "file a bug about the login crash", "routes": tools}).declined is None


@pytest.mark.filterwarnings("ignore:.*only a name to go by")
@pytest.mark.parametrize("traffic", [None, LOG], ids=["no log", "log"])
@pytest.mark.parametrize(
    "routes", [ROUTES, [{"name": name} for name in TEAMS]], ids=["descriptions", "names"]
)
def test_a_router_without_examples_tells_requests_from_refusals(
    routes: Any, traffic: Path | None, tmp_path: Path
) -> None:
    Router.train(routes=routes, traffic=traffic, model="small").save(tmp_path / "router")
    router = Router.load(tmp_path / "router")

    def declined(texts: Iterable[Any]) -> list[str | None]:
        return [decision.declined for decision in router.route_batch(list(texts))]

    assert sum(map(bool, declined(read_traffic(LOG)))) <= 15  # of 360, where many have a negation
    assert declined(PLAIN) == [None] * len(PLAIN)
    assert declined(REFUSALS) == list(REFUSALS.values())
