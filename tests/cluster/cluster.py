"""Three replicas behind HAProxy, and what is to hold of them."""

import json
import signal
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from load import CHAT, Load, Stream, chat_about
from servers import Haproxy, Postgres, Replica, wait_until


@dataclass
class Cluster:
    postgres: Postgres
    proxy: Haproxy
    replicas: list[Replica]
    old_file: Path
    new_file: Path
    load: Load

    def versions(self) -> set[str]:
        return {replica.state()["version"] for replica in self.replicas}

    def expect_alike(self) -> str:
        wait_until("all have one version", lambda: len(self.versions()) == 1)
        texts = self.load.texts[:100] + [text for _, text, _ in self.load.acknowledged[-100:]]
        answers = [
            replica.call("/v1/route", {"texts": texts}).json()["decisions"] for replica in self.replicas
        ]
        decisions = [[one | {"id": None} for one in answer] for answer in answers]
        assert decisions[0] == decisions[1] == decisions[2], "their decisions differ"
        return f"all are at {self.versions().pop()} and agree on {len(texts)} decisions"

    def expect_nothing_lost(self) -> str:
        for replica in self.replicas:
            entries: list[Any] = []
            while page := replica.call(f"/v1/changes?limit=1000&after={len(entries)}").json()["changes"]:
                entries += page
            assert [entry["number"] for entry in entries] == list(range(1, len(entries) + 1))
            lost = set(self.load.acknowledged) - {(e["number"], e["text"], e["route"]) for e in entries}
            assert not lost, f"lost {lost}"
        count = len(self.load.acknowledged)
        assert len({number for number, _, _ in self.load.acknowledged}) == count
        return f"all {count} acknowledged corrections are in the log; {self.expect_alike()}"

    def wrong_route(self, text: str) -> str:
        now = self.replicas[0].call("/v1/route", {"text": text}).json()["candidates"][0]["route"]
        return next(route for route in self.load.routes if route != now)

    def await_in_force(self, text: str, route: str, pause: float = 0.02) -> None:
        def is_in_force() -> bool:
            return all(
                one.call("/v1/route", {"text": text}).json()["route"] == route for one in self.replicas
            )

        wait_until(f"'{text}' goes to {route} everywhere", is_in_force, pause)


def expect_no_failure(*streams: Stream) -> None:
    for stream in streams:
        assert not stream.failures, stream.failures[:3]


def a_correction_reaches_all(cluster: Cluster) -> str:
    with cluster.load.running(cluster.proxy.port, feeders=0) as streams:
        for place, replica in enumerate(cluster.replicas):
            text = cluster.load.next_text()
            route = cluster.wrong_route(text)
            # By an id that another replica has only just given.
            decision = cluster.replicas[place - 1].call("/v1/route", {"text": text}).json()
            replica.call("/v1/feedback", {"id": decision["id"], "text": text, "route": route}).json()
            cluster.await_in_force(text, route)
    expect_no_failure(streams.routing, streams.chats)
    return cluster.expect_alike()


def concurrent_corrections_agree(cluster: Cluster) -> str:
    load = cluster.load
    texts = [load.next_text() for _ in range(15)]

    def contradict_the_others(place: int) -> None:
        for text in texts:
            load.correct(cluster.replicas[place % 3].call, text, load.routes[place % 3]).json()

    with load.running(cluster.proxy.port, feeders=0) as streams, ThreadPoolExecutor(6) as pool:
        list(pool.map(contradict_the_others, range(6)))
    expect_no_failure(streams.routing, streams.chats)
    return cluster.expect_nothing_lost()


def a_rolling_deploy_fails_no_request(cluster: Cluster) -> str:
    before = cluster.versions().pop().split(".")[0]
    with cluster.load.running(cluster.proxy.port, feeders=2) as streams:
        # The last comes back with the old file.
        for replica, file in zip(cluster.replicas, [cluster.new_file] * 2 + [cluster.old_file], strict=True):
            assert replica.stop(signal.SIGTERM) == 0
            replica.start(file)
            wait_until("HAProxy uses it again", lambda: replica.metric("decisions_total") > 0)  # noqa: B023
    expect_no_failure(*streams)
    outcome = cluster.expect_nothing_lost()
    assert not cluster.versions().pop().startswith(before), "the old file is served"
    return f"{streams}; {outcome}"


def a_killed_replica_loses_nothing(cluster: Cluster) -> str:
    with cluster.load.running(cluster.proxy.port, feeders=6) as streams:
        for replica in cluster.replicas:
            streams.feedback.await_more(10)
            replica.stop(signal.SIGKILL)
            streams.feedback.await_more(10)
            replica.start(cluster.new_file)
    return f"{streams}; {cluster.expect_nothing_lost()}"


def routing_outlives_the_database(cluster: Cluster) -> str:
    postgres = cluster.postgres
    outages: list[tuple[Callable[[], object], Callable[[], object]]] = [
        (lambda: postgres.stop(signal.SIGINT), postgres.start),
        (lambda: postgres.stop(signal.SIGQUIT), postgres.start),  # as a crash does
        (lambda: postgres.signal_all(signal.SIGSTOP), lambda: postgres.signal_all(signal.SIGCONT)),
    ]

    def await_store(is_up: int) -> None:
        wait_until(
            f"store_up is {is_up}", lambda: all(r.metric("store_up") == is_up for r in cluster.replicas)
        )

    with cluster.load.running(cluster.proxy.port, feeders=3) as streams:
        for begin, end in outages:
            streams.feedback.await_more(10)
            begin()
            await_store(0)
            streams.feedback.await_more(5, 503)
            streams.routing.await_more(50)
            streams.chats.await_more(10)
            assert all(replica.call("/readyz").status == 200 for replica in cluster.replicas)
            made_meanwhile = cluster.replicas[0].call("/v1/route", {"text": "meanwhile"}).json()["id"]
            end()
            await_store(1)
            path = f"/v1/decisions/{made_meanwhile}"
            wait_until("it is logged", lambda: cluster.replicas[1].call(path).status == 200)  # noqa: B023
        streams.feedback.await_more(10)
    expect_no_failure(streams.routing, streams.chats)
    assert {(reply.status, reply.retry_after) for reply in streams.feedback.failures} == {(503, "1")}
    return f"{streams}; {cluster.expect_nothing_lost()}"


def one_refits_for_all(cluster: Cluster) -> str:
    with cluster.load.running(cluster.proxy.port, feeders=0) as streams:
        for replica in cluster.replicas:
            replica.call("/v1/refit", {}).json()
        wait_until(
            "it ends", lambda: all(r.state()["refit"]["outcome"] != "running" for r in cluster.replicas)
        )
    expect_no_failure(streams.routing, streams.chats)
    attempts = [replica.state()["refit"] for replica in cluster.replicas]
    assert sorted(attempt["outcome"] for attempt in attempts) == ["kept", "unchanged", "unchanged"], attempts
    return cluster.expect_nothing_lost()


def erasing_reaches_all(cluster: Cluster) -> str:
    one, two, three = cluster.replicas
    # Only a doubtful decision's text is kept.
    texts = [f"{cluster.load.next_text()} {cluster.load.next_text()} zebra" for _ in range(200)]
    decisions = one.call("/v1/route", {"texts": texts}).json()["decisions"]
    text, decision = min(zip(texts, decisions, strict=True), key=lambda pair: pair[1]["certainty"])
    route = cluster.wrong_route(text)
    two.call("/v1/feedback", {"id": decision["id"], "route": route}).json()
    paths = ["/v1/changes?limit=1000", f"/v1/examples?q={quote(text)}", f"/v1/decisions/{decision['id']}"]

    def sightings() -> list[bool]:
        return [
            json.dumps(text) in json.dumps(r.call(path).json()) for r in cluster.replicas for path in paths
        ]

    assert all(sightings())
    assert three.call("/v1/erase", {"text": text}).json()["entries"] == 1
    assert not any(sightings())
    return cluster.expect_alike()


def a_restore_brings_no_erased_text_back(cluster: Cluster) -> str:
    one, two, _ = cluster.replicas
    url = cluster.postgres.url("turnout")
    text = f"{cluster.load.next_text()} okapi"
    one.call("/v1/feedback", {"text": text, "route": cluster.wrong_route(text)}).json()
    backup = subprocess.check_output(["pg_dump", "-Fc", url])
    assert two.call("/v1/erase", {"text": "okapi"}).json()["entries"] == 1
    subprocess.run(["pg_restore", "--clean", "--single-transaction", "-d", url], input=backup, check=True)
    wait_until("it is erased again", lambda: b"okapi" not in subprocess.check_output(["pg_dump", url]))
    wait_until(
        "it is purged",
        lambda: cluster.postgres.sql("SELECT min(stage) FROM turnout.erasures", "turnout").stdout == "3\n",
    )
    assert not any("okapi" in r.call("/v1/changes?limit=1000").text for r in cluster.replicas)
    return cluster.expect_nothing_lost()


def a_conversation_keeps_its_model_on_all(cluster: Cluster) -> str:
    def model(replica: Replica, text: str, conversation: str = "") -> str:
        return str(replica.call(CHAT, chat_about(text), conversation).json()["model"])

    first, *others = cluster.replicas
    pinned = model(first, cluster.load.next_text(), "one and the same")
    elsewhere = next(text for text in cluster.load.texts if model(first, text) != pinned)
    wait_until("it is written", lambda: cluster.postgres.sql("TABLE turnout.pins", "turnout").stdout)
    assert [model(other, elsewhere, "one and the same") for other in others] == [pinned, pinned]
    return f"it stays with {pinned}"


def spend_adds_up_and_any_replica_takes_an_outcome(cluster: Cluster) -> str:
    def counted() -> set[int]:
        return {replica.call("/v1/spend").json()["total"]["requests"] for replica in cluster.replicas}

    counted()  # asking makes each write what it has
    (before,) = counted()
    for place, replica in enumerate(cluster.replicas):
        text = cluster.load.next_text()
        model = replica.call(CHAT, chat_about(text)).json()["model"]
        decision = replica.call("/v1/decisions?limit=1").json()["decisions"][0]
        entry = cluster.replicas[place - 1].call("/v1/feedback", {"id": decision["id"], "pass": True}).json()
        assert entry["outcome"]["model"] == model
    wait_until("all have counted each once", lambda: counted() == {before + 3})
    return f"all have counted {before + 3} requests; {cluster.expect_alike()}"


def a_reload_replaces_a_file_that_none_can_load(cluster: Cluster) -> str:
    def await_behind(is_behind: int) -> None:
        wait_until(
            f"behind is {is_behind}", lambda: all(r.metric("behind") == is_behind for r in cluster.replicas)
        )

    await_behind(0)
    damage = "UPDATE turnout.files SET key = 'k', size = 0 WHERE NOT is_fit"
    cluster.postgres.sql(f"{damage}; UPDATE turnout.routers SET file = 'k'", "turnout").check_returncode()
    await_behind(1)
    cluster.replicas[0].call("/v1/reload", {}).json()
    await_behind(0)
    return cluster.expect_nothing_lost()


CHECKS = [
    a_conversation_keeps_its_model_on_all,
    spend_adds_up_and_any_replica_takes_an_outcome,
    one_refits_for_all,  # before the wrong corrections, which may get a refit refused
    a_correction_reaches_all,
    erasing_reaches_all,
    a_restore_brings_no_erased_text_back,
    concurrent_corrections_agree,
    a_rolling_deploy_fails_no_request,
    a_killed_replica_loses_nothing,
    routing_outlives_the_database,
    a_reload_replaces_a_file_that_none_can_load,
]
