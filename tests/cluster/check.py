"""What scripts/test-cluster runs."""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from cluster import CHECKS, Cluster
from load import Load
from measure import MEASUREMENTS
from servers import PASSWORD, ROOT, Haproxy, Postgres, Replica, echoing_upstream, free_ports

Rows = list[dict[str, str]]
WORDS = {"digits": "1 2 3 4 5 6", "letters": "b c d f g h", "marks": "! ? , ; : ."}


def turnout(*arguments: str | Path) -> str:
    return subprocess.run(
        [os.environ["TURNOUT"], *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def toy_rows(each: int, seed: int) -> Rows:
    choose = random.Random(seed).choices
    return [
        {"text": " ".join(choose(words.split(), k=8)), "label": route}
        for _ in range(each)
        for route, words in WORDS.items()
    ]


def read_rows(file: Path) -> Rows:
    return [json.loads(line) for line in file.read_text().splitlines()]


def train(rows: Rows, router: Path, model: str) -> Path:
    data = router.with_suffix(".jsonl")
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    turnout("train", data, "-o", router, "--model", model, "--quiet")
    return router


def start_cluster(
    stack: ExitStack, folder: Path, postgres: Postgres, ports: list[int], data: Path | None
) -> Cluster:
    """It begins as one server on SQLite, whose store is then migrated."""
    if data:
        rows, tests = read_rows(data / "clinc150/train_10shot.jsonl"), read_rows(data / "clinc150/test.jsonl")
        random.Random(1).shuffle(tests)
    else:
        rows, tests = toy_rows(12, 1), toy_rows(1000, 2)
    model = "small" if data else str(ROOT / "tests/fixtures/models/mpnet")
    old_file, new_file = (
        train(rows, folder / "old.turnout", model),
        train(rows[1:], folder / "new.turnout", model),
    )
    load = Load([row["text"] for row in tests], sorted({row["label"] for row in rows}))

    postgres.sql(f"CREATE ROLE turnout LOGIN PASSWORD '{PASSWORD}'").check_returncode()
    postgres.sql("CREATE DATABASE turnout OWNER turnout").check_returncode()
    upstream = stack.enter_context(echoing_upstream())
    replicas = [Replica(port, folder, postgres.url("turnout"), upstream) for port in ports[:3]]
    alone = Replica(ports[3], folder, str(folder / "store.sqlite"), upstream)
    proxy = Haproxy(ports[4], folder / "haproxy.log")
    for server in (*replicas, alone, proxy):
        stack.callback(server.close)

    alone.start(old_file)
    version = load.correct(alone.call, load.next_text(), load.routes[0]).json()["version"]
    alone.stop(signal.SIGKILL)
    print(turnout("migrate", alone.store, postgres.url("turnout")), end="")
    for replica in replicas:
        replica.launch(old_file)
    for replica in replicas:
        replica.await_ready()
    proxy.start(replicas)
    cluster = Cluster(postgres, proxy, replicas, old_file, new_file, load)
    assert cluster.versions() == {version}
    return cluster


def check(cluster: Cluster, measures: bool) -> None:
    for step in [*MEASUREMENTS, *CHECKS] if measures else CHECKS:
        start = time.monotonic()
        print(f"-- {step.__name__.replace('_', ' ').capitalize()}", flush=True)
        print(f"   {step(cluster)} ({time.monotonic() - start:.0f} s)", flush=True)
    assert not any(PASSWORD in replica.log.read_text() for replica in cluster.replicas), (
        "a log has the password"
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/test-cluster")
    parser.add_argument("--full", type=Path, metavar="DATA")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database_port, *ports = free_ports(6)
        postgres = Postgres(database_port, folder)
        stack.callback(postgres.close)
        try:
            postgres.start()
            check(
                start_cluster(stack, folder, postgres, ports, arguments.full), measures=bool(arguments.full)
            )
        except Exception:
            for log in sorted(folder.glob("*.log")):
                print(f"== {log.name}", *log.read_text().splitlines()[-15:], sep="\n", file=sys.stderr)
            raise
    return 0


if __name__ == "__main__":
    sys.exit(main())
