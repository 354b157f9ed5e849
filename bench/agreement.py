"""Checks on CLINC150's test rows that a decision does not depend on how it is computed.

Exits with 1 unless decisions are identical alone and in a batch, on one thread and on two, and 99.9% of first
choices agree between every two instruction sets that this processor has.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

from common import Row, TurnoutError, driver, parse_rows, train_on_minilm, turnout

INSTRUCTION_SETS = ["plain", "avx2", "avx-vnni", "avx512-vnni"]
MIN_AGREEMENT = 0.999


def route_on_each(router: Path, test: Path) -> dict[str, list[Row]]:
    decisions = {}
    for isa in INSTRUCTION_SETS:
        try:
            decisions[isa] = parse_rows(turnout("route", router, "--input", test, "--json", isa=isa))
        except TurnoutError as error:
            # A crash is a failure, and so is a refusal that is about something else.
            if error.status != 1 or isa == "plain" or isa not in str(error):
                raise
            print(f"{isa:24}not run ({error})", flush=True)
    return decisions


def instruction_sets_agree(router: Path, test: Path) -> bool:
    print("\nFirst choices that agree between instruction sets", flush=True)
    decisions = route_on_each(router, test)
    passed = True
    for first, second in itertools.combinations(decisions, 2):
        pairs = list(zip(decisions[first], decisions[second], strict=True))
        same = sum(a["candidates"][0]["route"] == b["candidates"][0]["route"] for a, b in pairs)
        print(f"{f'{first}, {second}':24}{same} of {len(pairs)} ({same / len(pairs):.2%})")
        passed &= same / len(pairs) >= MIN_AGREEMENT
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds clinc150/")
    parser.add_argument("--router", type=Path, help="by default, LatentGate on MiniLM's layer 6 is trained")
    args = parser.parse_args()

    test = args.data / "clinc150" / "test.jsonl"
    with tempfile.TemporaryDirectory() as folder:
        router = args.router or train_on_minilm(args.data, Path(folder) / "clinc150.turnout")
        identical = subprocess.run([driver("agreement"), router, test], check=False).returncode == 0
        agree = instruction_sets_agree(router, test)
    return 0 if identical and agree else 1


if __name__ == "__main__":
    sys.exit(main())
