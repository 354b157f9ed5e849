"""The parts that measure how time and memory grow with the rows and the routes."""

import itertools
import random
import re
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from common import BUILD, Row, parse_rows, read_rows, turnout
from quality.data import by_label
from speed_parts.race import Command, race_rows, run, start, start_all
from speed_parts.report import Result, Target, on
from speed_parts.setup import Setup, ours, say

TEST_ROWS = 1500
# A child's peak memory starts from its parent's, so the parent is a bare interpreter.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
silent = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=silent), 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Case:
    routes: int
    rows: int


BASE = Case(150, 15_000)
CASES = {"rows": Case(150, 150_000), "routes": Case(1_500, 150_000), "thin": Case(5_000, 25_000)}


def seconds_and_megabytes(arguments: Command, threads: int) -> tuple[float, float]:
    command: Command = [BUILD / "turnout", *arguments, "--quiet", "--threads", threads]
    seconds, megabytes = map(
        float, run([sys.executable, "-I", "-S", "-c", LAUNCHER, *command], threads).split()
    )
    return seconds, megabytes


def topics(data: Path) -> list[str]:
    """The commonest long words of HWU64 that CLINC150 lacks."""
    known, other = (
        Counter(
            word for row in read_rows(data / name / "train.jsonl") for word in row["text"].lower().split()
        )
        for name in ("clinc150", "hwu64")
    )
    return [word for word, _ in other.most_common() if word not in known and re.fullmatch("[a-z]{5,}", word)]


def made_rows(data: Path, split: str, routes: int, count: int) -> list[Row]:
    """Distinct rows. A route is a CLINC150 intent and a topic, and its rows join the first half of one of
    the intent's texts, the second half of another, and the topic.
    """
    intents = list(by_label(read_rows(data / "clinc150" / f"{split}.jsonl")).values())
    words, draw = topics(data), random.Random(0)
    labels: dict[str, str] = {}
    for route in itertools.islice(itertools.cycle(draw.sample(range(routes), routes)), count):
        topic, intent = divmod(route, len(intents))
        size = len(labels)
        while len(labels) == size:
            head, tail = (row["text"].split() for row in draw.choices(intents[intent], k=2))
            text = " ".join([*head[: (len(head) + 1) // 2], *tail[len(tail) // 2 :], words[topic]])
            labels.setdefault(text, str(route))
    return [{"text": text, "label": label} for text, label in labels.items()]


@dataclass
class Trained:
    routes: int
    rows: int
    router: Path
    test: Path
    seconds: float
    megabytes: float
    accuracy: float
    early: float


TRAINED: dict[Case, Trained] = {}


def trained(setup: Setup, case: Case) -> Trained:
    if case not in TRAINED:
        routes = max(2, round(case.routes * setup.share))
        rows = routes * (case.rows // case.routes)
        say(f"Training on {rows:,} rows in {routes:,} routes")
        name = f"made-{case.routes}-{case.rows}"
        data = setup.file(name, made_rows(setup.data, "train", routes, rows))
        queries = made_rows(setup.data, "test", routes, max(2, round(TEST_ROWS * setup.share)))
        test, router = setup.file(f"{name}-test", queries), data.with_suffix(".turnout")
        cost = seconds_and_megabytes(["train", data, "-o", router, "--model", "small"], setup.threads)
        decisions = parse_rows(turnout("route", router, "--input", test, "--json"))
        pairs = zip(decisions, queries, strict=True)
        accuracy = mean(decision["candidates"][0]["route"] == row["label"] for decision, row in pairs)
        early = mean(decision["layers"] == 0 for decision in decisions)
        TRAINED[case] = Trained(routes, rows, router, test, *cost, 100.0 * accuracy, 100.0 * early)
    return TRAINED[case]


def growth(case: Case, setup: Setup) -> Result:
    base, grown, threads = trained(setup, BASE), trained(setup, case), setup.threads
    both = {("base", threads): base, ("grown", threads): grown}
    with start_all({key: ours(each.router, each.test, threads) for key, each in both.items()}) as contenders:
        times = race_rows(contenders, len(read_rows(base.test)), setup.rounds(15), setup.queries)
    columns = ["Rows", "Routes", "Training, s", "Its peak, MB", "File, MB", "Mean query, ms", "Accuracy, %"]
    title = f"Growth to {grown.rows:,} rows in {grown.routes:,} routes, {on(threads)}"
    result = Result(title, [*columns, "Leave at layer 0, %"])
    for key, each in both.items():
        costs = each.seconds, each.megabytes, each.router.stat().st_size / 1e6, mean(times[key])
        result.rows.append([each.rows, each.routes, *costs, each.accuracy, each.early])
    factor = grown.rows / base.rows
    slowing = mean(times["grown", threads]) / mean(times["base", threads])
    result.targets = [
        Target("Training time for each row", grown.seconds / base.seconds / factor, 1.5, 1, at_most=True),
        Target(
            "Training memory for each row", grown.megabytes / base.megabytes / factor, 1.5, 1, at_most=True
        ),
        Target("Mean query", slowing, 3, at_most=True),
    ]
    result.notes.append("Ratios are to the first row. Up to 1.5× for each row counts as linear growth.")
    return result


def memory(setup: Setup) -> Result:
    result = Result(f"Memory of the default CLINC150 router, {on(setup.threads)}", ["Work", "MB"])
    peaks = []
    for count in (round(10_000 * setup.share), round(100_000 * setup.share)):
        data = setup.file("stream", made_rows(setup.data, "train", BASE.routes, count))
        peaks.append(
            seconds_and_megabytes(["route", setup.router, "--input", data, "--json"], setup.threads)[1]
        )
        result.rows.append([f"`route --input`, {count:,} rows, peak", peaks[-1]])

    with start(ours(setup.router, setup.clinc_file("test"), setup.threads), setup.threads) as router:
        router.ask(f"row:{row}" for row in range(len(setup.clinc("test"))))
        status = Path(f"/proc/{router.process.pid}/status").read_text()
    sizes = {key: int(size) * 1024 / 1e6 for key, size in re.findall(r"(\w+):\s+(\d+) kB", status)}
    result.rows += [
        ["Resident after serving every test row", sizes["VmRSS"]],
        ["Of that, mapped files", sizes["RssFile"]],
        ["Peak, loading included", sizes["VmHWM"]],
    ]
    result.targets = [
        Target("Streaming ten times the rows", peaks[1] / peaks[0], 1.1, at_most=True),
        Target("Serving", sizes["VmRSS"], 120, unit=" MB", at_most=True),
    ]
    result.notes.append("Up to 1.1× counts as constant memory.")
    return result
