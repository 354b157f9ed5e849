"""`python -m turnout` runs the command that came with this package, even if that is not on the PATH."""

import os
import signal
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path


def _places() -> Iterator[Path]:
    folder = Path(__file__).absolute().parents[1]
    for package in metadata.distributions(name="turnout", path=[str(folder)]):
        yield folder / "bin/turnout"  # pip's --target, which records a wrong path
        yield from (folder / file for file in package.files or () if file.name == "turnout")
    yield folder.parent / "turnout"  # a build folder


if __name__ == "__main__":
    program = next((place for place in _places() if place.is_file()), None)
    if program is None:
        sys.exit("turnout: the command is missing from this installation; install the package again")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    os.execv(program, ["turnout", *sys.argv[1:]])
