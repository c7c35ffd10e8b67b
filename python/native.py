"""Fills dim0/_native with the C libraries and their declarations, for a wheel or a build tree.

usage: native.py BUILD    makes BUILD/python/dim0, a package of links into both trees
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cffi

ROOT = Path(__file__).resolve().parent.parent
HEADERS = ("dim0.h", "io.h", "blas.h", "nn.h")
SONAMES = ("libdim0.so.0", "libdim0-io.so.0", "libdim0-blas.so.0", "libdim0-nn.so.0")

# cffi knows their types already.
SYSTEM_HEADERS = ("stdbool.h", "stddef.h", "stdint.h")


def version() -> str:
    if not (ROOT / "configure.ac").exists():
        sys.exit(
            "dim0: python/ builds only within the whole source tree. "
            "Use pip 21.3 or later, or `python -m build --wheel`"
        )
    found = re.search(r"AC_INIT\(\[dim0\], \[(.*?)\]", (ROOT / "configure.ac").read_text())
    assert found
    return found[1]


def declarations() -> str:
    """The installed headers, as the C preprocessor leaves them for a compiler without GNU C."""
    with tempfile.TemporaryDirectory() as stand_ins:
        for name in SYSTEM_HEADERS:
            Path(stand_ins, name).touch()
        command = [
            *shlex.split(os.environ.get("CC", "cc")),
            *("-E", "-P", "-nostdinc", "-U__GNUC__", "-DINT32_MIN=-2147483648"),
            *(f"-I{stand_ins}", f"-I{ROOT / 'include'}", "-xc", "-"),
        ]
        source = "".join(f"#include <dim0/{name}>\n" for name in HEADERS)
        return subprocess.check_output(command, input=source, text=True)


def write_declarations(folder: Path) -> None:
    builder = cffi.FFI()
    builder.cdef(declarations())
    builder.set_source("declarations", None)
    builder.compile(tmpdir=str(folder), verbose=False)


def run(command: list[str], folder: Path) -> None:
    try:
        subprocess.run(command, cwd=folder, check=True)
    except (OSError, subprocess.CalledProcessError) as failure:
        sys.exit(
            f"dim0: {command[0]} failed ({failure}).\n"
            "Building needs a C compiler, make, the Autotools, pkg-config and OpenCL's headers.\n"
            "On Debian: apt-get install gcc make automake libtool pkg-config ocl-icd-opencl-dev"
        )


def build_libraries(folder: Path) -> None:
    """Builds in a copy of the sources, so that the user's tree and its builds stay as they are."""
    products = shutil.ignore_patterns(
        *(".git", ".libs", ".deps", "autom4te.cache", "build", "config.status", "python"),
        *("*.o", "*.lo", "*.la", "*embedded.c", "scratch"),
    )
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, "dim0")
        tree.mkdir()
        for name in ("configure.ac", "Makefile.am", *(path.name for path in ROOT.glob("*.in"))):
            shutil.copy(ROOT / name, tree)
        for name in ("cl", "include", "lib", "m4"):
            shutil.copytree(ROOT / name, tree / name, ignore=products)
        for rules in (*ROOT.glob("*/*.mk"), *ROOT.glob("tests/*/*.mk")):
            (tree / rules.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(rules, tree / rules.relative_to(ROOT))
        options = ["--disable-static", "--disable-mpi", "--disable-dependency-tracking"]
        options += [f"CFLAGS={os.environ.get('CFLAGS', '-O2')}"]
        run(["autoreconf", "--install"], tree)
        # For any folder but the system's, Libtool would write a search path into each library.
        run(["./configure", *options, "--libdir=/usr/lib"], tree)
        jobs = f"-j{os.cpu_count() or 1}"
        run(["make", jobs, "install-libLTLIBRARIES", f"DESTDIR={scratch}"], tree)
        for library in (Path(scratch, "usr", "lib", name) for name in SONAMES):
            if library.exists():
                shutil.copy(library, folder / library.name)


def stage(build: Path) -> None:
    source, package = ROOT / "python" / "dim0", build / "python" / "dim0"
    if package.resolve() != source:
        shutil.rmtree(package, ignore_errors=True)
        for path in (*source.rglob("*.py"), source / "py.typed"):
            link = package / path.relative_to(source)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
    for name in (*SONAMES, "declarations.py"):
        (package / "_native" / name).unlink(missing_ok=True)
    for name in SONAMES:
        if (build / ".libs" / name).exists():
            (package / "_native" / name).symlink_to(build.resolve() / ".libs" / name)
    write_declarations(package / "_native")


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    stage(Path(sys.argv[1]))
