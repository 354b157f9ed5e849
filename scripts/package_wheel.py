"""Bundles a wheel's shared libraries, with their notices. scripts/package runs this.

auditwheel does the bundling, and is helped in three ways:
- It does not see a library that is loaded with dlopen. Each gets a stand-in, turnout-SONAME, which links it.
  LazyLibrary opens that where the system lacks the library, and dlsym looks through it.
- It counts on every system to have expat, which small ones lack. So that is added afterwards.
- It would put a Python script in the program's place. So the program is moved away, and back afterwards.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

LIBRARIES = "turnout.libs"
EXPAT = "turnout-libexpat.so"
COMMON_LICENCES = Path("/usr/share/common-licenses")
NOTICE = """\
This wheel holds the libraries below, as Debian built them but for their names and search paths. Each is
under its own licence: see PACKAGE.txt, and common-licenses/ for the texts that those files refer to. A
library may be replaced by another build of it. `apt-get source SOURCE=VERSION` gives its source, and
Debian's snapshot archive keeps older versions.
The other files here are the notices of libraries that were compiled in.

FILE PACKAGE SOURCE=VERSION
"""


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def only(folder: Path, pattern: str) -> Path:
    (path,) = folder.glob(pattern)
    return path


def unpack(wheel: Path, folder: Path) -> Path:
    run("wheel", "unpack", "--dest", folder, wheel)
    return only(folder, "*")


def pack(tree: Path, folder: Path) -> Path:
    folder.mkdir()
    run("wheel", "pack", "--dest-dir", folder, tree)
    return only(folder, "*.whl")


def add_stand_in(soname: str, library: Path, folder: Path) -> None:
    source = Path(__file__).with_name("package_libcurl.cpp") if soname.startswith("libcurl.") else os.devnull
    compiler = os.environ.get("CXX", "c++")
    linked = ("-Wl,--push-state,--no-as-needed", library, "-Wl,--pop-state")
    output = folder / f"turnout-{soname}"
    run(compiler, "-shared", "-fPIC", "-O2", "-s", "-xc++", source, "-xnone", *linked, "-o", output)


def search_path(python_tag: str) -> str:
    """From where pip puts programs to where it puts packages, in each of its layouts."""
    python = "python3." + python_tag.removeprefix("cp3")
    folders = [
        f"lib/{python}/site-packages/",
        f"lib/{python}/dist-packages/",
        f"lib64/{python}/site-packages/",
        "",
    ]
    return ":".join(f"$ORIGIN/../{folder}{LIBRARIES}" for folder in folders)


def add_expat(libraries: Path, users: list[Path]) -> str:
    """Returns the system's name for it. The copy has its own soname, so that pyexpat never gets it."""
    original = Path(run(os.environ.get("CXX", "c++"), "-print-file-name=libexpat.so")).resolve()
    run("patchelf", "--set-soname", EXPAT, "--output", libraries / EXPAT, original)
    for user in users:
        run("patchelf", "--replace-needed", run("patchelf", "--print-soname", original), EXPAT, user)
    return original.name


def add_notices(originals: dict[str, str], folder: Path) -> None:
    """`originals` has the system's name for each bundled file."""
    rows = []
    for file, original in sorted(originals.items()):
        owner = run("dpkg-query", "--search", f"*/{original}").split(": ")[0]
        source = run("dpkg-query", "--show", "--showformat=${source:Package}=${source:Version}", owner)
        package = owner.split(":")[0]
        shutil.copyfile(f"/usr/share/doc/{package}/copyright", folder / f"{package}.txt")
        rows.append(f"{file} {package} {source}\n")
    notices = "".join(file.read_text() for file in folder.glob("*.txt"))
    (folder / "common-licenses").mkdir()
    for licence in COMMON_LICENCES.iterdir():
        # The LGPL is a set of additions to the GPL.
        if f"common-licenses/{licence.name}" in notices or licence.name.startswith("GPL-"):
            shutil.copyfile(licence, folder / "common-licenses" / licence.name)
    (folder / "README").write_text(NOTICE + "".join(rows))


def bundle(wheel: Path, lazy_libraries: list[Path], work: Path) -> Path:
    lazy = {run("patchelf", "--print-soname", library): library.resolve() for library in lazy_libraries}
    tree = unpack(wheel, work / "plain")
    program = only(tree, "*.data/scripts/turnout").relative_to(tree)
    (tree / LIBRARIES).mkdir()
    (tree / program).rename(tree / LIBRARIES / program.name)
    for soname, library in lazy.items():
        add_stand_in(soname, library, tree / LIBRARIES)
    run("auditwheel", "repair", "-z", "1", "--wheel-dir", work / "repaired", pack(tree, work / "prepared"))

    tree = unpack(only(work / "repaired", "*.whl"), work / "bundled")
    libraries = tree / LIBRARIES
    (tree / program).parent.mkdir(parents=True, exist_ok=True)
    (libraries / program.name).rename(tree / program)
    run("patchelf", "--force-rpath", "--set-rpath", search_path(wheel.name.split("-")[3]), tree / program)
    originals = {file.name: re.sub(r"-[0-9a-f]{8}\.", ".", file.name) for file in libraries.glob("lib*")}
    originals[EXPAT] = add_expat(libraries, [tree / program, only(tree, "turnout/_core*.so")])
    add_notices(originals, only(tree, "*.dist-info") / "licenses")
    return pack(tree, work / "finished")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("lazy_libraries", type=Path, help="a file with one library's path on each line")
    parser.add_argument("output", type=Path, help="a folder")
    arguments = parser.parse_args()
    lazy_libraries = [Path(line) for line in arguments.lazy_libraries.read_text().splitlines()]
    with tempfile.TemporaryDirectory() as work:
        try:
            shutil.copy(bundle(arguments.wheel, lazy_libraries, Path(work)), arguments.output)
        except (subprocess.CalledProcessError, FileNotFoundError) as error:
            sys.exit(f"{error}\nThe libraries could not be bundled. They must come from Debian's packages.")


if __name__ == "__main__":
    main()
