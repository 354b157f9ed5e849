"""Measures the choice of an LLM by quality and cost, at default settings, and prints Markdown tables.

DATA holds the sets outcomes_mmlu_pro, outcomes_mmlu and outcomes_gsm8k. The dial is always set by training,
at 0.98, and never on the rows that are scored.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from common import BUILD, Row, driver, read_rows, write_rows

BASELINES = ("random mix", "length alone", "oracle")


@dataclass(frozen=True)
class Trials:
    data: Path
    model: str
    threads: int
    cache: Path

    def files(self, name: str) -> tuple[list[Row], list[Row]]:
        folder = self.data / f"outcomes_{name}"
        return read_rows(folder / "train.jsonl"), read_rows(folder / "test.jsonl")

    def run(self, name: str, train: list[Row], test: list[Row]) -> Row:
        """What `turnout eval --json` prints."""
        self.cache.mkdir(parents=True, exist_ok=True)
        features = self.cache / f"{self.model.replace('/', '_')}.{name}"
        with tempfile.TemporaryDirectory() as scratch:
            files = (
                write_rows(Path(scratch, "train.jsonl"), train),
                write_rows(Path(scratch, "test.jsonl"), test),
            )
            command = list(map(str, [driver("outcomes_trial"), self.model, self.threads, features, *files]))
            result: Row = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        return result


def as_call(row: Row, model: str) -> Row:
    return {"text": row["text"], "model": model, "score": row["scores"][model], "cost": row["costs"][model]}


def one_random_model(rows: list[Row], draw: random.Random) -> list[Row]:
    return [as_call(row, draw.choice(sorted(row["scores"]))) for row in rows]


def one_model_a_subject(rows: list[Row], draw: random.Random) -> list[Row]:
    """As in the log of a router that goes by subject. Each model has some."""
    subjects = sorted({row["source"] for row in rows})
    draw.shuffle(subjects)
    models = sorted(rows[0]["scores"])
    return [as_call(row, models[subjects.index(row["source"]) % len(models)]) for row in rows]


LOGS: dict[str, Callable[[list[Row], random.Random], list[Row]]] = {
    "every model's outcome": lambda rows, _: rows,
    "one random model's": one_random_model,
    "every model's, 200 prompts": lambda rows, _: rows[:200],
    "one model for each subject": one_model_a_subject,
}


def against_the_best(result: Row) -> tuple[float, float]:
    """Kept and saving beside the model that is best on the test rows, whichever the router took for it."""
    best = max(result["models"], key=lambda model: model["quality"])
    return result["quality"] / best["quality"], 1 - result["cost"] / best["cost"]


def saving_at(result: Row, baseline: str, kept: float) -> float:
    """The same for a baseline, where it keeps that much."""
    best = max(result["models"], key=lambda model: model["quality"])
    own = next(model for model in result["models"] if model["model"] == result["best_model"])
    curve = next(found["curve"] for found in result["baselines"] if found["name"] == baseline)
    wanted = kept * best["quality"] / own["quality"]
    above = next(i for i, point in enumerate(curve) if point["kept"] >= wanted or point is curve[-1])
    low, high = curve[max(above - 1, 0)], curve[above]
    part = 1 if low is high else min((wanted - low["kept"]) / (high["kept"] - low["kept"]), 1)
    saving: float = low["saving"] + part * (high["saving"] - low["saving"])
    return 1 - (1 - saving) * float(own["cost"] / best["cost"])


def mean_cell(shares: list[float]) -> str:
    return f"{100 * statistics.mean(shares):.1f} ± {100 * statistics.pstdev(shares):.1f}"


def dial(trials: Trials, splits: int) -> None:
    train, test = trials.files("mmlu_pro")
    results: dict[str, list[Row]] = {log: [] for log in LOGS}
    for seed in range(splits):
        print(f"Split {seed + 1} of {splits}", file=sys.stderr)
        rows = random.Random(seed).sample(train + test, len(train) + len(test))
        for log, keep in LOGS.items():
            logged = keep(rows[: len(train)], random.Random(f"log {seed}"))
            results[log].append(trials.run("mmlu_pro", logged, rows[len(train) :]))
    print(f"\nMMLU-Pro at a dial of 0.98, in percent: the mean and deviation of {splits} random splits\n")
    print("| Choice | Quality kept | Least kept | Saving |\n|---|---|---|---|")
    for log, found in results.items():
        kept, saving = map(list, zip(*map(against_the_best, found), strict=True))
        print(
            f"| turnout, trained on {log} | {mean_cell(kept)} | {100 * min(kept):.1f} | {mean_cell(saving)} |"
        )
    print("| the best single model | 100 | 100 | 0 |")
    for baseline in BASELINES:
        savings = [saving_at(result, baseline, 0.98) for result in results["every model's outcome"]]
        print(f"| {baseline}, tuned on the test rows | 98 or more | | {mean_cell(savings)} |")


def apgr(trials: Trials, sets: list[str]) -> None:
    print("\nTwo models, on each set's own test file\n")
    print("| Set | APGR | APGR of length alone | Kept at 0.98 | Saving | " + " | ".join(BASELINES) + " |")
    print("|---" * 8 + "|")
    for name in sets:
        result = trials.run(name, *trials.files(name))
        kept, saving = against_the_best(result)
        shares = [kept, saving, *(saving_at(result, baseline, kept) for baseline in BASELINES)]
        cells = " | ".join(f"{100 * share:.1f}" for share in shares)
        print(f"| {name} | {result['apgr']:.3f} | {result['length_apgr']:.3f} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parts = ["mmlu_pro", "mmlu", "gsm8k"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--splits", type=int, default=10, help="for mmlu_pro")
    parser.add_argument("--model", default="small")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument(
        "--cache",
        type=Path,
        default=BUILD / "outcomes-cache",
        help="keeps features; delete it if the engine changes",
    )
    args = parser.parse_args()
    trials = Trials(args.data, args.model, args.threads, args.cache)
    try:
        if "mmlu_pro" in args.parts:
            dial(trials, args.splits)
        if pairs := [name for name in args.parts if name != "mmlu_pro"]:
            apgr(trials, pairs)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
