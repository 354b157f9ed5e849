"""Measures the way from descriptions and a log to a measured error, and prints Markdown tables.

Figures are percentages. DATA holds the sets toole, bfcl, near_banking77, clinc150, banking77 and hwu64.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from common import BUILD, TurnoutError
from labelling_parts.bench import Bench
from labelling_parts.labels import coverage, labels
from labelling_parts.own_routes import own_routes
from labelling_parts.traffic import growth, traffic

PARTS = {part.__name__: part for part in (traffic, labels, coverage, own_routes, growth)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument(
        "--turnout", type=Path, default=BUILD / "turnout", metavar="PATH", help="the program to measure"
    )
    parser.add_argument("--threads", type=int, default=0, help="passed to the program")
    parser.add_argument("--seeds", type=int, default=40, help="for coverage: how many draws to label")
    parser.add_argument("--plot", type=Path, metavar="FILE.svg", help="for labels: draw the errors")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.data, Path(scratch), args.turnout, args.threads, args.seeds, args.plot)
        try:
            for part in args.parts:
                PARTS[part](bench)
        except (OSError, TurnoutError) as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
