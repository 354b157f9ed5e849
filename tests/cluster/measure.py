"""The figures of docs/benchmarks.md."""

import json
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from cluster import Cluster
from servers import KEY, Server

WRK_SCRIPT = """
wrk.method = "POST"
wrk.headers["Authorization"] = "Bearer %s"
local bodies, place = {}, 0
for line in io.lines("%s") do bodies[#bodies + 1] = line end
function request()
  place = place %% #bodies + 1
  return wrk.format(nil, nil, nil, bodies[place])
end
"""


@contextmanager
def saturated(cluster: Cluster) -> Iterator[None]:
    bodies, script = cluster.old_file.with_name("bodies"), cluster.old_file.with_name("wrk.lua")
    bodies.write_text("".join(json.dumps({"text": text}) + "\n" for text in cluster.load.texts))
    script.write_text(WRK_SCRIPT % (KEY, bodies))
    url = f"http://127.0.0.1:{cluster.proxy.port}/v1/route"
    with subprocess.Popen(
        ["wrk", "-t1", "-c24", "-d120", "-s", script, url], stdout=subprocess.DEVNULL
    ) as wrk:
        try:
            time.sleep(1)
            yield
        finally:
            wrk.send_signal(signal.SIGINT)


def cpu_seconds(servers: Sequence[Server]) -> float:
    """With that of children that have ended."""
    stats = [Path(f"/proc/{pid}/stat").read_text() for server in servers for pid in server.pids()]
    return sum(sum(map(int, stat.rpartition(")")[2].split()[11:15])) for stat in stats) / os.sysconf(
        "SC_CLK_TCK"
    )


def resident_megabytes(server: Server) -> int:
    pages = int(Path(f"/proc/{server.pids()[0]}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE") // 1_000_000


def what_a_request_costs(cluster: Cluster) -> str:
    def counts() -> list[float]:
        decisions = sum(replica.metric("decisions_total") for replica in cluster.replicas)
        spent = [cpu_seconds(cluster.replicas), cpu_seconds([cluster.postgres]), cpu_seconds([cluster.proxy])]
        return [time.monotonic(), decisions, *spent]

    with saturated(cluster):
        before = counts()
        time.sleep(10)
        seconds, requests, *spent = (now - then for now, then in zip(counts(), before, strict=True))
        sessions = cluster.postgres.sql("SELECT count(*) FROM pg_stat_activity WHERE datname = 'turnout'")
    size = cluster.postgres.sql(
        "SELECT pg_total_relation_size('turnout.decisions') / count(*) FROM turnout.decisions", "turnout"
    )
    replicas, postgres, proxy = (1e6 * cpu / requests for cpu in spent)
    dropped = sum(replica.metric("log_dropped_total") for replica in cluster.replicas)
    megabytes = [resident_megabytes(replica) for replica in cluster.replicas]
    return (
        f"{requests / seconds:.0f} requests a second; CPU for each: {replicas:.0f} us of a replica, "
        f"{postgres:.0f} us of PostgreSQL, {proxy:.0f} us of HAProxy; {size.stdout.strip()} bytes of disk; "
        f"{dropped:.0f} not logged; {sessions.stdout.strip()} connections; replicas take {megabytes} MB"
    )


def how_soon_a_correction_is_in_force(cluster: Cluster) -> str:
    """From sending it until all three, asked one after another, have routed its text as it says."""
    milliseconds = []
    with saturated(cluster):
        for place in range(100):
            text = cluster.load.next_text()
            route = cluster.wrong_route(text)
            start = time.monotonic()
            cluster.load.correct(cluster.replicas[place % 3].call, text, route).json()
            cluster.await_in_force(text, route, pause=0.002)
            milliseconds.append(1000 * (time.monotonic() - start))
    outcome = f"median {statistics.median(milliseconds):.0f} ms, slowest of 100 {max(milliseconds):.0f} ms"
    assert max(milliseconds) < 1000, outcome
    return outcome


def how_many_corrections_it_takes(cluster: Cluster) -> str:
    load = cluster.load

    def correct(place: int) -> None:
        load.correct(
            cluster.replicas[place % 3].call, load.next_text(), load.routes[place % len(load.routes)]
        ).json()

    start, spent = time.monotonic(), cpu_seconds(cluster.replicas)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(correct, range(150)))
    rate = 150 / (time.monotonic() - start)
    each = (cpu_seconds(cluster.replicas) - spent) / 150 / len(cluster.replicas)
    return f"{rate:.0f} a second, at {1000 * each:.0f} ms of each replica's CPU"


MEASUREMENTS = [what_a_request_costs, how_soon_a_correction_is_in_force, how_many_corrections_it_takes]
