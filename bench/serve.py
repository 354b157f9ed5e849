"""`turnout serve` on loopback: its speed against FastAPI, and what it survives. Fails if a check does."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from common import turnout
from serve_parts.agents import protocols, screened_sessions
from serve_parts.durability import full_disk, kills
from serve_parts.erasing import erasing
from serve_parts.gateway import gateway
from serve_parts.load import soak, throughput
from serve_parts.long_log import long_log
from serve_parts.memory import memory
from serve_parts.privacy import privacy
from serve_parts.screened_turns import screened_turns
from serve_parts.tool_filter import tool_filter
from serve_parts.turns import turns

PARTS = [
    "throughput",
    "kills",
    "full-disk",
    "soak",
    "gateway",
    "protocols",
    "screened-sessions",
    "tool-filter",
    "privacy",
    "long-log",
    "turns",
    "screened-turns",
    "memory",
    "erasing",
]
WITHOUT_DATA = ["kills", "full-disk", "protocols", "screened-sessions", "erasing"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data",
        type=Path,
        nargs="?",
        help=f"the folder with clinc150, toole and bfcl; for all but {', '.join(WITHOUT_DATA)}",
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--router", type=Path, help="a CLINC150 router (default: one is trained)")
    parser.add_argument(
        "--seconds", type=int, help="of each case of throughput (10), the turns (3), memory (8), soak (600)"
    )
    parser.add_argument("--rounds", type=int, default=5, help="of throughput")
    parser.add_argument("--connections", type=int, nargs="+", default=[1, 64], help="of throughput")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--split", choices=["val", "test"], default="test", help="of privacy and tool-filter")
    parser.add_argument(
        "--model",
        help="of privacy (default: as `turnout train` chooses), screened-sessions and tool-filter (small)",
    )
    parser.add_argument(
        "--every", type=int, default=1, metavar="N", help="privacy thins its dearer cases to 1 in N"
    )
    parser.add_argument("--entries", type=int, nargs="+", default=[10_000, 100_000], help="of long-log")
    options = parser.parse_args()
    needs_router = bool({"throughput", "soak", "gateway", "turns", "memory"} & set(options.parts))
    if set(options.parts) - set(WITHOUT_DATA) and not options.data:
        parser.error(f"all parts but {', '.join(WITHOUT_DATA)} need the folder of data")
    for variable in ("TURNOUT_ROUTING_KEY", "TURNOUT_ADMIN_KEY"):
        os.environ.pop(variable, None)

    passed = []
    with tempfile.TemporaryDirectory() as folder:
        router = options.router or Path(folder) / "clinc150.turnout"
        if needs_router and not options.router:
            turnout("train", options.data / "clinc150" / "train.jsonl", "-o", router, "--model", "small")
        for part in options.parts:
            scratch = Path(folder) / part
            scratch.mkdir()
            print(f"## {part}\n", flush=True)
            if part == "throughput":
                seconds = options.seconds or 10
                passed.append(
                    throughput(router, options.data, scratch, seconds, options.rounds, options.connections)
                )
            elif part == "soak":
                passed.append(soak(router, options.data, scratch, options.seconds or 600))
            elif part == "privacy":
                privacy(options.data, scratch, options.split, options.model, options.every)
            elif part == "protocols":
                passed.append(protocols(scratch))
            elif part == "screened-sessions":
                passed.append(screened_sessions(scratch, options.model or "small"))
            elif part == "tool-filter":
                tool_filter(options.data, scratch, options.split, options.model or "small")
            elif part == "erasing":
                passed.append(erasing(scratch))
            elif part == "long-log":
                passed.append(long_log(options.data, scratch, options.entries))
            elif part == "turns":
                passed.append(turns(router, options.data, scratch, options.seconds or 3))
            elif part == "screened-turns":
                passed.append(screened_turns(options.data, scratch, options.seconds or 3))
            elif part == "memory":
                passed.append(memory(router, options.data, scratch, options.seconds or 8))
            elif part == "gateway":
                passed.append(gateway(router, options.data, scratch))
            else:
                passed.append(kills(scratch, options.kills) if part == "kills" else full_disk(scratch))
            print()
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
