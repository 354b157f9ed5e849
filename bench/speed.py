"""Races turnout against its peers and against the machine's limits, and prints Markdown.

Run it on a quiet machine. Each part's result is also kept in --out, as JSON.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from common import BUILD, TurnoutError
from speed_parts import growth, passes, plot, report, routing
from speed_parts.setup import Setup, say

# `train` is first because the others can use its router.
PARTS: dict[str, Callable[[Setup], report.Result]] = {
    "train": routing.train,
    "query": routing.query,
    "long": routing.long,
    "batch": routing.batch,
    "package": routing.package,
    "start": routing.first_decision,
    "decoders": passes.decoders,
    "limit": passes.limit,
    "taps": passes.taps,
    "memory": growth.memory,
    "plot": plot.plot,
}
GROWTH = {f"growth-{name}": partial(growth.growth, case) for name, case in growth.CASES.items()}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "turnout-dev" / "speed"
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder that holds clinc150/ and hwu64/")
    parts = [*PARTS, *GROWTH, "growth"]
    add(
        "--parts",
        nargs="+",
        choices=parts,
        default=list(PARTS),
        help="by default all but growth, which is long",
    )
    add("--router", type=Path, help="a default CLINC150 router; otherwise one is trained")
    add("--out", type=Path, default=BUILD / "speed", help="(default: %(default)s)")
    add("--cache", type=Path, default=cache, help="for the peers' models and vectors (default: %(default)s)")
    add(
        "--threads",
        type=positive,
        nargs="+",
        default=[1, 2],
        help="parts that take one count take the largest",
    )
    add("--rounds", type=positive, help="turns for each contender, in place of each part's own number")
    add("--queries", type=positive, default=100, help="timed queries in a turn (default: %(default)s)")
    add("--share", type=float, default=1.0, help="use only this share of the rows, for a trial")
    args = parser.parse_args()
    if not 0.01 <= args.share <= 1:
        parser.error("--share is from 0.01 to 1")
    if not (args.data / "clinc150").is_dir():
        parser.error(f"{args.data} has no folder clinc150")
    return args


def main() -> None:
    args = parse_arguments()
    chosen = {*args.parts, *(GROWTH if "growth" in args.parts else ())}
    for folder in (args.out, args.cache):
        folder.mkdir(parents=True, exist_ok=True)
    machine = report.machine()
    print(f"# Speed\n\n{machine}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        folders = args.data, args.out, args.cache, Path(scratch)
        setup = Setup(*folders, sorted(set(args.threads)), args.rounds, args.queries, args.share, args.router)
        for name, part in (PARTS | GROWTH).items():
            if name in chosen:
                start = time.perf_counter()
                result = part(setup)
                result.save(args.out / f"{name}.json", machine)
                print(f"\n{result.markdown()}", flush=True)
                say(f"The part '{name}' took {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    try:
        main()
    except TurnoutError as error:
        raise SystemExit(str(error)) from None
