"""A reader of the manual: a folder in which this build serves as an installed dim0."""

import functools
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from pages import SOURCE

BUILD = Path(os.environ["abs_top_builddir"]).resolve()  # noqa: SIM112 (Automake's name)
HANG_SECONDS = 600
WARNINGS = "-std=c11 -pedantic -Wall -Wextra -Werror"


@functools.cache
def configured(variable):
    return re.search(rf"(?m)^{variable} = ?(.*)", (BUILD / "Makefile").read_text())[1]


def is_built(library):
    return (BUILD / f"lib{library}.la").exists()


@functools.cache
def help_of(*words):
    return subprocess.run([*words, "--help"], capture_output=True, text=True, check=True).stdout


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text))


class Reader(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(dir=BUILD / "tests/scratch")
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)
        self.environment = {
            **os.environ,
            "PATH": f"{self.scratch}:{BUILD}/tools:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": f"{self.scratch}:{os.environ.get('PKG_CONFIG_PATH', '')}",
            "LD_LIBRARY_PATH": f"{BUILD}/.libs:{os.environ.get('LD_LIBRARY_PATH', '')}".strip(":"),
        }
        for module in BUILD.glob("dim0*.pc"):
            text = re.sub(r"(?m)^libdir=.*", f"libdir={BUILD}/.libs", module.read_text())
            text = re.sub(r"(?m)^includedir=.*", f"includedir={SOURCE}/include", text)
            (self.scratch / module.name).write_text(text)
        flags = map(configured, ["SANITIZER_FLAGS", "OPENCL_CFLAGS", "CPPFLAGS", "LDFLAGS"])
        self.stand_in("cc", configured("CC"), WARNINGS, *flags)
        linking = "" if (BUILD / ".libs/libdim0.so").exists() else "--static"
        self.stand_in("pkg-config", shutil.which(configured("PKG_CONFIG")), linking)

    def stand_in(self, name, *words):
        script = self.scratch / name
        script.write_text(f"#!/bin/sh\nPATH='{os.environ['PATH']}' exec {' '.join(words)} \"$@\"\n")
        script.chmod(0o755)

    def enter_new_folder(self):
        self.folder = Path(tempfile.mkdtemp(dir=self.scratch))

    def need(self, library):
        if not is_built(library):
            self.skipTest(f"configure left out lib{library}")

    def shell(self, line, feed=""):
        """Returns its standard output."""
        done = subprocess.run(
            ["sh", "-ec", line],
            cwd=self.folder,
            env=self.environment,
            input=feed,
            capture_output=True,
            encoding="utf-8",
            timeout=HANG_SECONDS,
        )
        self.assertEqual(done.returncode, 0, f"{line}\n{done.stdout}{done.stderr}")
        return done.stdout


def note(where, what):
    """The log says how far each snippet was taken."""
    print(f"{where}: {what}", flush=True)


def main():
    unittest.main(verbosity=2)
