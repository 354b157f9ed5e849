"""Runs clang-tidy on every unit of a build, in parallel, except those that have already passed as they are.

A pass is remembered under a hash of the tool's version, the configuration, the file's flags, and the contents
of the file and all that it includes. The checkout's own path is left out, so that clones share the cache.
"""

import argparse
import functools
import hashlib
import json
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONFIG = ROOT / ".clang-tidy"
OPTIONS = ["--quiet", "--warnings-as-errors=*", "--extra-arg=-Wno-unknown-warning-option"]


@functools.cache
def content_hash(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def read_commands(database: Path) -> dict[Path, list[str]]:
    """A file that is built twice has two commands, and clang-tidy checks both."""
    commands = defaultdict(list)
    for entry in json.loads(database.read_text()):
        commands[Path(entry["file"])].append(entry["command"])
    return commands


def scan_inputs(llvm: str, database: Path, jobs: int) -> dict[Path, set[Path]]:
    scan = [f"clang-scan-deps-{llvm}", "-format=experimental-full", "-j", str(jobs)]
    result = subprocess.run([*scan, f"-compilation-database={database}"], stdout=subprocess.PIPE, check=False)
    if result.returncode != 0:
        sys.exit("clang-scan-deps could not follow the includes; see its messages above")
    inputs: dict[Path, set[Path]] = defaultdict(set)
    for unit in json.loads(result.stdout)["translation-units"]:
        for command in unit["commands"]:
            inputs[Path(command["input-file"])].update(map(Path, command["file-deps"]))
    return inputs


def fingerprint(build: Path, settings: list[str], inputs: set[Path]) -> str:
    # A unit that CMake wrote only names its files, by paths that differ from one clone to the next.
    files = {CONFIG} | {file for file in inputs if file.suffix != ".cxx"}
    lines = [*settings, *(f"{file} {content_hash(file)}" for file in files)]
    portable = (line.replace(str(build), "BUILD").replace(str(ROOT), "ROOT") for line in lines)
    return hashlib.sha256("\n".join(sorted(portable)).encode()).hexdigest()


def check(tidy: list[str], build: Path, source: Path, stamp: Path) -> bool:
    start = time.monotonic()
    result = subprocess.run([*tidy, "-p", build, source], capture_output=True, text=True, check=False)
    report = f"{time.monotonic() - start:5.0f} s  {source}\n"
    if result.returncode == 0:
        stamp.touch()
    else:
        report += result.stdout + result.stderr
    print(report, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds compile_commands.json")
    parser.add_argument("--llvm", required=True, help="its major version")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are remembered")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    build = args.build.resolve()

    # The units that CMake writes lie in the build folder, which need not be below the configuration.
    tidy = [f"clang-tidy-{args.llvm}", f"--config-file={CONFIG}", *OPTIONS]
    # Its other lines name the host's processor.
    version = subprocess.check_output([tidy[0], "--version"], text=True).splitlines()[0]
    commands = read_commands(build / "compile_commands.json")
    inputs = scan_inputs(args.llvm, build / "compile_commands.json", args.jobs)
    stamps = {
        source: args.cache / fingerprint(build, [version, *tidy, *commands[source]], inputs[source])
        for source in commands
    }
    # The slowest first, so that the jobs end together.
    stale = [source for source, stamp in stamps.items() if not stamp.exists()]
    stale.sort(key=lambda source: len(inputs[source]), reverse=True)
    with ThreadPoolExecutor(args.jobs) as pool:
        passed = list(pool.map(lambda source: check(tidy, build, source, stamps[source]), stale))
    failures = passed.count(False)
    print(f"{len(stamps)} units: {len(stamps) - len(stale)} unchanged, {failures} with warnings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
