"""Measures turnout at its default settings on traffic as users have it, and prints Markdown tables.

Figures are percentages, except counts. DATA holds the sets near_banking77, near_clinc_banking, negation,
clinc150, banking77, hwu64, level1, level2_code and level2_math.
"""

import argparse
import sys
from pathlib import Path

from common import BUILD, TurnoutError
from field_parts.clean import clean
from field_parts.declining import declining
from field_parts.near import near
from field_parts.opposites import opposites
from field_parts.study import Study
from quality.data import Data
from quality.lab import ALIASES, Lab

PARTS = {part.__name__: part for part in (near, declining, opposites, clean)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument(
        "--split",
        choices=["test", "validation", "val"],
        default="test",
        help="validation, or val for short, opens no test file",
    )
    parser.add_argument(
        "--model", choices=list(ALIASES.values()), help="by default the program chooses one for each router"
    )
    parser.add_argument(
        "--inputs",
        type=Path,
        metavar="FOLDER",
        help="for clean: also train on FOLDER/support/intents.csv, and score test.jsonl beside it",
    )
    parser.add_argument(
        "--turnout", type=Path, default=BUILD / "turnout", metavar="PATH", help="the program to measure"
    )
    parser.add_argument("--set", metavar="KEY=VALUE,...", help="passed to every `turnout train`")
    parser.add_argument("--threads", type=int, default=0, help="passed to the program")
    parser.add_argument(
        "--cache", type=Path, default=BUILD / "accuracy-cache", help="keeps routers, decisions and vectors"
    )
    args = parser.parse_args()
    for folder in (args.data, args.inputs and args.inputs / "support"):
        if folder and not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    if args.inputs and args.split != "test":
        parser.error("--inputs has only test rows; leave out --inputs or --split")
    return args


def main() -> None:
    args = parse_arguments()
    try:
        lab = Lab(args.cache, args.threads, args.set, args.turnout)
        study = Study(Data(args.data, validation=args.split != "test"), lab, args.model, args.inputs)
        for part in args.parts:
            PARTS[part](study)
    except (OSError, TurnoutError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
