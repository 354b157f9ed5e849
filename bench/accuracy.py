"""Measures the default method through the command line, and prints each figure beside its target.

Figures are percentages, except calibration error and counts. Accuracy is that of the first candidate.
Exits with 1 if a target is missed.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

from common import BUILD, TurnoutError
from quality import clean, messy, pairs, peers, tiny
from quality.data import INTENT_SETS, Data
from quality.lab import Lab
from quality.report import Report
from quality.study import Study

PARTS: dict[str, Callable[[Study], None]] = {
    "accuracy": clean.accuracy_table,
    "scope": clean.scope_table,
    "early-exit": clean.early_exit_table,
    "tiny": tiny.tiny_table,
    "messy": messy.messy_table,
    "longer": messy.longer_table,
    "pairs": pairs.pairs_table,
    "budget": clean.budget_table,
    "decoder": clean.decoder_table,
    "multilingual": clean.multilingual_table,
    "peers": peers.peers_table,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)

    def add_list(name: str, choices: list[str], note: str = "") -> None:
        text = f"any of {', '.join(choices)}; by default all{note}"
        parser.add_argument(name, nargs="+", choices=choices, default=choices, metavar="NAME", help=text)

    parser.add_argument("data", type=Path, help="the folder that holds clinc150/ and the other sets")
    add_list("--parts", list(PARTS))
    add_list("--models", ["small", "accurate"], ". Parts other than accuracy use the first")
    add_list("--sets", [*INTENT_SETS, *clean.DECODER_TARGETS, "xsid"])
    add_list("--shots", ["full", "10"])
    parser.add_argument(
        "--split", choices=["test", "validation"], default="test", help="validation opens no test file"
    )
    parser.add_argument("--set", metavar="KEY=VALUE,...", help="passed to every `turnout train`")
    parser.add_argument("--threads", type=int, default=0, help="passed to the program")
    parser.add_argument("--margin", type=float, default=0, help="points below a target that do not fail")
    parser.add_argument("--draws", type=int, default=30, help="for tiny: routers of each shape")
    parser.add_argument("--anonymous", action="store_true", help="for tiny: call the routes r0, r1, ...")
    parser.add_argument(
        "--cache", type=Path, default=BUILD / "accuracy-cache", help="keeps routers, decisions and vectors"
    )
    args = parser.parse_args()
    if args.draws < 1:
        parser.error("--draws must be at least 1")
    return args


def main() -> int:
    args = parse_arguments()
    start = time.monotonic()
    report = Report(args.margin)
    try:
        study = Study(
            data=Data(args.data, validation=args.split == "validation"),
            lab=Lab(args.cache, args.threads, args.set),
            report=report,
            models=args.models,
            sets=args.sets,
            shots=args.shots,
            draws=args.draws,
            anonymous=args.anonymous,
        )
        for part in args.parts:
            PARTS[part](study)
    except (OSError, TurnoutError) as error:
        sys.exit(str(error))
    if report.rows == 0:
        sys.exit("None of those parts uses those sets and shots.")
    met = report.targets - len(report.misses)
    print(
        f"\n{met} of {report.targets} targets met on {args.split} rows, in {time.monotonic() - start:.0f} s"
    )
    for miss in report.misses:
        print(f"Missed: {miss}")
    return 1 if report.failed else 0


if __name__ == "__main__":
    sys.exit(main())
