"""The manual's links and names, the reference, and the man page."""

import re
import shutil
import subprocess
import sys
import unittest

from pages import PAGES, SOURCE
from reader import BUILD, configured, flags_in, help_of, main

# Those that test_code.py and test_commands.py take. `text` is for output and messages.
TAGS = {"c", "cmake", "opencl", "python", "sh", "text"}

NAME = r"\b(?:d0|D0|DIM0)_\w*"
MAN_PAGE = SOURCE / "docs/dim0.1"
REFERENCE = SOURCE / "docs/reference.md"


def names_in(*patterns):
    """Outside comments."""
    paths = [path for pattern in patterns for path in SOURCE.glob(pattern)]
    text = "".join(path.read_text(encoding="utf-8") for path in paths)
    return set(re.findall(NAME, re.sub(r"(?s)/\*.*?\*/", "", text)))


def tabled_names(prose):
    """A table whose first heading is a prefix, such as `d0_nn_`, has the endings below it."""
    for prefix, rows in re.findall(r"(?m)^\| `(d0_\w+_)` \|.*\n((?:\|.*\n)+)", prose):
        for cell in re.findall(r"(?m)^\|([^|]*)", rows):
            yield from (prefix + ending for ending in re.findall(r"`(\w+)`", cell))


def links_of(page):
    """Each as the path that it leads to, and its anchor or ""."""
    for link in re.findall(r"\]\(([^)]*)\)", re.sub(r"`[^`]*`", "", page.prose)):
        if not re.match(r"https?:", link):
            path, _, anchor = link.partition("#")
            yield (page.path.parent / path).resolve() if path else page.path, anchor


def output_of(*words):
    return subprocess.run(words, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


class Pages(unittest.TestCase):
    def test_a_rule_covers_each_block(self):
        for page in PAGES:
            with self.subTest(str(page)):
                self.assertNotRegex(page.prose, "```|~~~")
                self.assertEqual([str(each) for each in page.blocks if each.tag not in TAGS], [])

    def test_links_resolve(self):
        anchors = {page.path: {"", *page.anchors()} for page in PAGES}
        for page in PAGES:
            for path, anchor in links_of(page):
                with self.subTest(str(page), link=f"{path.name}#{anchor}"):
                    self.assertTrue(path.exists())
                    self.assertTrue(anchor in anchors.get(path, {""}), "no such heading")

    def test_the_readme_leads_to_every_page(self):
        readme, *others = PAGES
        linked = {path for path, _ in links_of(readme)}
        self.assertEqual([str(page) for page in others if page.path not in linked], [])

    def test_names_exist(self):
        known = names_in(
            "include/**/*.h", "cl/**/*.cl", "lib/kernel/*.[ch]", "lib/device/settings.c"
        )
        known |= {name[: end + 1] for name in known for end, c in enumerate(name) if c == "_"}
        for page in PAGES:
            with self.subTest(str(page)):
                prose = re.sub(r"\]\([^)]*\)", "]", page.prose)
                named = {*re.findall(NAME, prose), *tabled_names(prose)}
                self.assertEqual(named - known, set())

    def test_the_page_on_devices_has_every_variable(self):
        variables = {name for name in names_in("lib/**/*.c") if name.startswith("DIM0_")}
        self.assertIn("DIM0_DEVICES", variables)
        self.assertEqual(variables - names_in("docs/devices.md"), set())


class Reference(unittest.TestCase):
    def test_is_current(self):
        fresh = output_of(sys.executable, "-B", SOURCE / "docs/reference.py")
        self.assertTrue(fresh == REFERENCE.read_text(encoding="utf-8"), 'run "make reference"')

    def test_has_every_exported_function(self):
        libraries = [*BUILD.glob(".libs/libdim0*.so"), *BUILD.glob(".libs/libdim0*.a")]
        symbols = output_of(*configured("NM").split(), "-g", *libraries)
        exported = set(re.findall(r" T (d0_\w+)", symbols))
        self.assertIn("d0_runtime_open", exported)
        headings = re.findall(r"(?m)^#### .*", REFERENCE.read_text(encoding="utf-8"))
        self.assertEqual(exported - set(re.findall(NAME, " ".join(headings))), set())


class ManPage(unittest.TestCase):
    def test_has_no_warnings(self):
        if not shutil.which("groff"):
            self.skipTest("groff is not installed")
        words = ["groff", "-man", "-Tutf8", "-ww", "-z", MAN_PAGE]
        done = subprocess.run(words, capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_agrees_with_the_help(self):
        dim0 = BUILD / "tools/dim0"
        if not dim0.exists():
            self.skipTest("configure left out libdim0-io, and with it the command")
        page = MAN_PAGE.read_text().replace("\\-", "-")
        commands = re.findall(r"(?m)^  dim0 (\w+) .*\n {6}", help_of(dim0))
        self.assertEqual(commands, re.findall(r"(?m)^\.SS dim0 (\w+)", page))
        helps = help_of(dim0) + "".join(help_of(dim0, command) for command in commands)
        described = " ".join(re.findall(r"(?m)^\.TP\n(.*)", page))
        self.assertEqual(flags_in(helps), flags_in(described) | {"--help", "--version"})
        self.assertLessEqual(set(re.findall(NAME, helps)), set(re.findall(NAME, described)))


if __name__ == "__main__":
    main()
