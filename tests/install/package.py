"""Usage: package.py EXAMPLES MODEL [--self-contained]

Uses the package and the command of the environment that runs this.
"""

import importlib.metadata
import json
import subprocess
import sys
import urllib.request
from pathlib import Path

from bare_system import BASE_LIBRARY


def loaded_libraries() -> set[str]:
    lines = Path("/proc/self/maps").read_text().splitlines()
    return {line.split(maxsplit=5)[5] for line in lines if ".so" in line}


def check_module(examples: str, model: str) -> None:
    importlib.import_module("asyncio")  # with the system's libraries that Python's own modules link
    before = loaded_libraries()
    turnout = importlib.import_module("turnout")
    if "--self-contained" in sys.argv:
        added = loaded_libraries() - before
        assert any("turnout.libs" in path for path in added), added
        inside = (sys.prefix, sys.base_prefix + "/lib/python")
        outside = [path for path in added if not path.startswith(inside) and not BASE_LIBRARY.match(path)]
        assert not outside, outside

    package = Path(str(turnout.__file__)).parent
    assert package.is_relative_to(sys.prefix), package
    assert (package / "py.typed").exists()
    assert list(package.glob("*.pyi"))
    assert turnout.__version__ == importlib.metadata.version("turnout")
    router = turnout.Router.train(examples, model=model)
    assert router.route("8 7 6 5 4 3 2").route == "digits"
    router.save("python.turnout")


def check_command() -> None:
    program = Path(sys.prefix) / "bin/turnout"
    assert program.read_bytes().startswith(b"\x7fELF"), "a script would start slowly"
    version = subprocess.check_output([program, "--version"], text=True)
    assert version == f"turnout {importlib.metadata.version('turnout')}\n", version

    serve = [str(program), "serve", "python.turnout", "--port", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().strip() + "/v1/route"
            request = urllib.request.Request(
                url, b'{"text": "k j h g f d c"}', {"Content-Type": "application/json"}
            )
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request, timeout=60
            ) as reply:
                assert json.load(reply)["route"] == "letters"
        finally:
            server.terminate()
    assert server.returncode == 0


if __name__ == "__main__":
    check_module(sys.argv[1], sys.argv[2])
    check_command()
