"""pip builds the package from a clone, and it runs elsewhere. pip needs its index for that."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# It uses each of the four libraries, and says from where they were loaded.
PROGRAM = """
import dim0, numpy as np
from dim0 import nn
dim0.save("a.npy", np.arange(6.0).reshape(3, 2))
a = dim0.load("a.npy")
model = nn.Model(nn.relu(nn.Graph().input("x", 2)))
print(dim0.sum("a * a", a=a).item(), dim0.linalg.dot(a, a).item(), model([[-1, 2]]).tolist())
print(*sorted({line.split()[-1] for line in open("/proc/self/maps") if "libdim0" in line}))
"""


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    if done.returncode != 0:
        raise AssertionError(f"{words} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


class Installing(unittest.TestCase):
    def install_and_run(self, requirement):
        with tempfile.TemporaryDirectory() as name:
            folder, clone = Path(name).resolve(), Path(name, "clone")
            self.commit_the_working_tree(clone)
            venv.create(folder / "venv", with_pip=True)
            python = folder / "venv" / "bin" / "python"
            settings = {**os.environ, "CFLAGS": "-O0"}
            settings.pop("PYTHONPATH", None)
            pip = [python, "-m", "pip", "--disable-pip-version-check", "install"]
            run(*pip, requirement.format(clone=clone), cwd=clone, env=settings)
            self.assertEqual(run("git", "status", "--porcelain", cwd=clone), "")
            shutil.rmtree(clone)

            results, libraries = run(python, "-c", PROGRAM, cwd=folder, env=settings).splitlines()
            self.assertEqual(results, "55.0 55.0 [[0.0, 2.0]]")
            (package,) = folder.glob("venv/lib/*/site-packages/dim0")
            self.assertEqual(
                [Path(one).parent for one in libraries.split()], [package / "_native"] * 4
            )
            self.assertTrue((package / "py.typed").exists() and (package / "torch").is_dir())
            for library in libraries.split():
                self.assertNotRegex(run("readelf", "-d", library), "RPATH|RUNPATH")

    def commit_the_working_tree(self, clone):
        listing = run(
            "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT
        )
        for name in filter(None, listing.split("\0")):
            if (ROOT / name).exists():
                (clone / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, clone / name)
        run("git", "init", cwd=clone)
        run("git", "add", ".", cwd=clone)
        run(
            "git", "-c", "user.name=test", "-c", "user.email=test", "commit", "-m", "All", cwd=clone
        )

    def test_from_a_folder(self):
        self.install_and_run("./python")

    @unittest.skipUnless(os.environ.get("CHECK_THOROUGHLY") == "1", "it needs CHECK_THOROUGHLY=1")
    def test_from_a_repository(self):
        self.install_and_run("git+file://{clone}#subdirectory=python")


if __name__ == "__main__":
    if not (ROOT / ".git").exists():
        print("skipped: this is no clone")
        sys.exit(77)
    unittest.main(verbosity=2)
