"""Usage: completions.py PROGRAM SHARE

Presses Tab in bash, zsh and fish, which find the scripts that were installed in the folder SHARE.
"""

import os
import pty
import re
import select
import subprocess
import sys
import tempfile
from pathlib import Path

TIMEOUT_SECONDS = 60
# What is typed after `turnout`, and the last word after Tab. The folder holds one file, agents.csv.
CASES = {
    "tra": "train",
    "--threads 2 rou": "route",
    "--vers": "--version",
    "train ag": "agents.csv",
    "train agents.csv --bun": "--bundle",
    "train agents.csv -o ag": "agents.csv",
    "train --precision f": "f32",
    "train --precision=f": "--precision=f32",
    "train --layers ag": "ag",
    "route --bun": "--bun",
    "learn agents.csv --route train --ref": "--refit",
    "completions z": "zsh",
}


def press_tab(shell: list[str], setup: str, typed: list[str]) -> list[str]:
    # After Tab, Ctrl-A goes to the start of the line and Ctrl-E to its end.
    keys = [f"turnout {text}\t\x01echo \x05 >>../lines" for text in typed]
    process, terminal = pty.fork()
    if process == 0:
        os.execvp(shell[0], shell)
    os.write(terminal, "\n".join([setup, *keys, "exit\n"]).encode())
    try:
        while select.select([terminal], [], [], TIMEOUT_SECONDS)[0] and os.read(terminal, 4096):
            pass
    except OSError:  # how a terminal says that its shell has ended
        pass
    os.close(terminal)
    os.waitpid(process, 0)
    lines = Path("../lines").read_text().splitlines()
    Path("../lines").unlink()
    return [line.split()[-1] for line in lines]


def in_bash(share: Path, typed: list[str]) -> list[str]:
    return press_tab(["bash", "--norc"], f"source '{share}/bash-completion/completions/turnout'", typed)


def in_zsh(share: Path, typed: list[str]) -> list[str]:
    setup = f"bindkey -e; fpath=('{share}'/zsh/* $fpath); autoload compinit; compinit -D -u"
    return press_tab(["zsh", "-f"], setup, typed)


def in_fish(share: Path, typed: list[str]) -> list[str]:
    script = f"set fish_complete_path '{share}/fish/vendor_completions.d'\n"
    script += "".join(f"echo (complete -C 'turnout {text}' | cut -f1)\n" for text in typed)
    lines = subprocess.check_output(["fish", "--no-config", "-c", script], text=True).splitlines()
    # fish also offers words that merely resemble what was typed, after those that start with it.
    return [(line or text.split()[-1]).split()[0] for line, text in zip(lines, typed, strict=True)]


def main() -> None:
    program, share = (Path(argument).resolve() for argument in sys.argv[1:])
    help_text = subprocess.check_output([program, "--help"], text=True)
    commands = re.findall(r"^  ([a-z]+)  ", help_text, re.MULTILINE)
    assert {"train", "serve", "completions"} <= set(commands), commands
    cases = CASES | {f"{command} --thre": "--threads" for command in commands}
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HOME=home, TERM="xterm", PATH=f"{program.parent}:{os.environ['PATH']}")
        (Path(home) / "folder").mkdir()
        os.chdir(Path(home) / "folder")
        Path("agents.csv").touch()
        for complete in (in_bash, in_zsh, in_fish):
            words = dict(zip(cases, complete(share, list(cases)), strict=True))
            wrong = {typed: word for typed, word in words.items() if word.rstrip("=") != cases[typed]}
            assert not wrong, (complete.__name__, wrong)


if __name__ == "__main__":
    main()
