"""Measures what `turnout inspect` finds: labels that were swapped, routes that were left out, and drift.

Exits with 1 if the list of mislabels for BANKING77 misses its target.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import Row, TurnoutError, read_rows, turnout, write_rows

SWAPPED = 0.05
MIN_RECALL = 0.8
MIN_PRECISION = 0.9
LEFT_OUT = 15
PURE = 0.7  # a group stands for an intent if this share of it is that intent's


def train(rows: list[Row], scratch: Path) -> Path:
    router = scratch / "router.turnout"
    turnout("train", write_rows(scratch / "train.jsonl", rows), "-o", router, "--model", "small")
    return router


def inspect(router: Path, *arguments: str | Path) -> Any:
    return json.loads(turnout("inspect", router, "--json", "--sample", 4, *arguments))


def survey(router: Path, rows: list[Row], scratch: Path) -> Any:
    traffic = write_rows(scratch / "traffic.jsonl", ({"text": row["text"]} for row in rows))
    return inspect(router, "--no-advice", "--traffic", traffic)["traffic"]


def labels_of(rows: list[Row]) -> list[str]:
    return sorted({row["label"] for row in rows})


def swap(rows: list[Row], count: int, draw: random.Random) -> tuple[list[Row], set[int]]:
    """The rows with `count` of them given another label, and the lines of those."""
    labels = labels_of(rows)
    noisy = [dict(row) for row in rows]
    chosen = draw.sample(range(len(rows)), count)
    for i in chosen:
        noisy[i]["label"] = draw.choice([label for label in labels if label != rows[i]["label"]])
    return noisy, {i + 1 for i in chosen}


def mislabels(args: argparse.Namespace, scratch: Path) -> bool:
    print("| Set | Swapped | Listed | Found | Precision | Right suggestion | Training | Inspecting |")
    print("|---|---|---|---|---|---|---|---|")
    met = True
    for name in args.sets:
        rows = read_rows(args.data / name / "train.jsonl")
        noisy, swapped = swap(rows, round(SWAPPED * len(rows)), random.Random(args.seed))
        start = time.monotonic()
        router = train(noisy, scratch)
        trained = time.monotonic()
        listed = inspect(router, scratch / "train.jsonl")["advice"]["mislabels"]
        hits = [row for row in listed if row["line"] in swapped]
        restored = sum(row["suggested"] == rows[row["line"] - 1]["label"] for row in hits)
        recall, precision = len(hits) / len(swapped), len(hits) / max(len(listed), 1)
        print(
            f"| {name} | {len(swapped)} | {len(listed)} | {recall:.1%} | {precision:.1%} "
            f"| {restored / max(len(hits), 1):.1%} | {trained - start:.0f} s "
            f"| {time.monotonic() - trained:.0f} s |"
        )
        if name == "banking77":
            met = recall >= MIN_RECALL and precision >= MIN_PRECISION
    return met


def tiny(args: argparse.Namespace, scratch: Path) -> bool:
    print("| Set | Routers | With a mislabel listed | With an overlap | One swap found | Said to drift |")
    print("|---|---|---|---|---|---|")
    for name in args.sets:
        rows = read_rows(args.data / name / "train_10shot.jsonl")
        test = read_rows(args.data / name / "test.jsonl")
        draw = random.Random(args.seed)
        alarms = overlaps = found = drifts = 0
        for _ in range(args.draws):
            routes = draw.sample(labels_of(rows), 5)
            clean = [row for row in rows if row["label"] in routes]
            router = train(clean, scratch)
            advice = inspect(router)["advice"]
            alarms += bool(advice["mislabels"])
            overlaps += bool(advice["overlaps"])
            drifts += survey(router, [row for row in test if row["label"] in routes], scratch)["drifted"]
            noisy, swapped = swap(clean, 1, draw)
            listed = inspect(router, write_rows(scratch / "noisy.jsonl", noisy))["advice"]["mislabels"]
            found += any(row["line"] in swapped for row in listed)
        print(f"| {name} | {args.draws} | {alarms} | {overlaps} | {found} | {drifts} |")
    return True


def groups(args: argparse.Namespace, scratch: Path) -> bool:
    folder = args.data / "clinc150"
    rows = read_rows(folder / "train_10shot.jsonl")
    test = read_rows(folder / "test.jsonl")
    draw = random.Random(args.seed)
    left_out = set(draw.sample(labels_of(rows), LEFT_OUT))
    router = train([row for row in rows if row["label"] not in left_out], scratch)
    known = [row for row in test if row["label"] not in left_out]
    popular = set(draw.sample(labels_of(known), 10))
    one_offs = draw.sample(read_rows(folder / "oos_test.jsonl"), 200)
    traffics = {
        "the known intents": known,
        "300 of those": draw.sample(known, 300),
        "half of it from 10 intents": draw.sample(known, 300) + [r for r in known if r["label"] in popular],
        "all the intents, and 200 one-offs": test + one_offs,
    }
    print("| Traffic | Requests | Rejected | Expected, at most | Drift in rejection | In the mix | Groups |")
    print("|---|---|---|---|---|---|---|")
    for name, traffic in traffics.items():
        report = survey(router, traffic, scratch)
        drifts = " | ".join("yes" if report[key] else "no" for key in ("rejection_drifted", "mix_drifted"))
        print(
            f"| {name} | {report['requests']} | {report['rejected_rate']:.1%} "
            f"| {report['expected_rejected_rate']:.1%} | {drifts} | {len(report['proposals'])} |"
        )

    print("\n| Proposed name | Texts | Commonest intent | Its texts |\n|---|---|---|---|")
    intent_of = {row["text"]: row["label"] for row in test}
    found = set()
    grouped = agreeing = strays = in_groups = 0
    for proposal in report["proposals"]:
        intents = Counter(intent_of.get(text, "one-off") for text in proposal["texts"])
        intent, count = intents.most_common(1)[0]
        print(f"| {proposal['name']} | {intents.total()} | {intent} | {count} |")
        grouped += intents.total()
        agreeing += count if intent != "one-off" else 0
        in_groups += sum(intents[intent] for intent in left_out)
        strays += intents["one-off"]
        if intent in left_out and count >= PURE * intents.total():
            found.add(intent)
    new = [row for row in test if row["label"] in left_out]
    print(
        f"\n{survey(router, new, scratch)['rejected']} of the {len(new)} requests for left-out intents are "
        f"rejected, and {in_groups} are in a group"
    )
    print(
        f"{len(found)} of {LEFT_OUT} intents have a group; {agreeing / max(grouped, 1):.1%} of grouped "
        f"texts are of their group's intent; {strays} of {len(one_offs)} one-offs are in a group"
    )
    return True


PARTS: dict[str, Callable[[argparse.Namespace, Path], bool]] = {
    "mislabels": mislabels,
    "tiny": tiny,
    "groups": groups,
}


def main() -> int:
    sets = ["banking77", "clinc150", "hwu64"]
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path, help="the folder that holds clinc150/ and the other sets")
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--sets", nargs="+", choices=sets, default=sets, help="for mislabels and tiny")
    parser.add_argument("--seed", type=int, default=0, help="chooses what is swapped and left out")
    parser.add_argument("--draws", type=int, default=20, help="for tiny: routers of 5 routes from each set")
    args = parser.parse_args()
    met = True
    try:
        with tempfile.TemporaryDirectory() as scratch:
            for part in args.parts:
                met &= PARTS[part](args, Path(scratch))
                print(flush=True)
    except (OSError, TurnoutError) as error:
        sys.exit(str(error))
    if not met:
        print(f"Missed: {MIN_RECALL:.0%} of BANKING77's swaps at a precision of {MIN_PRECISION:.0%}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
