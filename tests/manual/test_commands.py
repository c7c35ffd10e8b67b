"""The manual's shell commands. All are checked, and the quick ones are run."""

import functools
import re
import sys
from pathlib import Path

from commands import Typist, commands_of, is_example, is_quick, lines_of, program_of
from pages import PAGES, SOURCE, blocks
from reader import flags_in, help_of, main, note

# The project's scripts, and how each is started.
SCRIPTS = {
    "bootstrap": ["bash"],
    "configure": ["sh"],
    ".ci/run": ["bash"],
    "bench/compare": [sys.executable, "-B"],
    "tests/vendors/run.sh": ["bash"],
}

SYNOPSIS = r"(?m)^(?:dim0|examples/\w+) .*\[.*(?:\n +\[.*)*"

# Others' programs, which would change the machine or take minutes.
FOREIGN = {"autoreconf", "cd", "cmake", "export", "micromamba", "pip", "python3", "sudo"}


@functools.cache
def makefile():
    """With the rules of every configuration."""
    text = (SOURCE / "Makefile.in").read_text().replace("\\\n", " ")
    return re.sub(r"@\w+_(TRUE|FALSE)@|\$\(EXEEXT\)", "", text)


def is_target(name):
    return bool(re.search(rf"(?m)^([^\t\n#:=]* )?{re.escape(name)}( [^\n:=]*)?:", makefile()))


class Commands(Typist):
    chooses = staticmethod(is_quick)

    def check_flags(self, words, *program):
        flags = {re.match(r"[\w-]+", word)[0] for word in words if re.match(r"--?[a-z]", word)}
        self.assertLessEqual(flags, flags_in(help_of(*program)) | {"--help"})

    def check_program(self, command):
        program = program_of(command)
        self.assertIn(f"{program.parent.name}/{program.name}", makefile().split())
        if not program.exists():
            self.skipTest(f"configure left out what {command[0]} needs")
        takes_command = program.name == "dim0" and command[1].isalpha()
        self.check_flags(command[1:], program, *command[1 : 1 + takes_command])

    def check_make(self, words):
        for word in words:
            variable, assigns, value = word.partition("=")
            if variable == "TESTS":
                self.assertLessEqual(set(value.split()), set(makefile().split()))
            elif not assigns and not word.startswith("-") and word != "build":
                self.assertTrue(is_target(word), f"make has no target {word}")

    def check(self, command):
        name = re.sub(r"^\.\.?/", "", command[0])
        for word in command[1:]:
            if re.match(r"(\.\./)?(tests|examples|python|\.ci)/|\./python", word):
                self.assertTrue((SOURCE / word.removeprefix("../")).exists(), word)
        if program_of(command):
            self.check_program(command)
        elif name in SCRIPTS:
            self.check_flags(command[1:], *SCRIPTS[name], SOURCE / name)
        elif name == "make":
            self.check_make(command[1:])
        elif name == "sbatch":
            [script] = [word for word in command if word.endswith(".sbatch")]
            words = command[command.index(script) + 1 :]
            self.check_program([f"examples/{Path(script).stem}", *words])
        elif name.startswith("tests/"):
            self.assertTrue(is_target(name.removesuffix(".fuzzer")), f"make cannot build {name}")
        elif Path(name).name not in FOREIGN and not is_quick(command):
            self.fail(f"no rule covers {command[0]}")

    def test_all_are_well_formed(self):
        self.enter_new_folder()
        for block in blocks("sh"):
            with self.subTest(str(block)):
                self.shell("sh -n", block.code)
                commands = [command for line in lines_of(block) for command in commands_of(line)]
                for command in commands:
                    self.check(command)
                if block.output is not None:
                    self.assertTrue(all(map(is_quick, commands)) or all(map(is_example, commands)))
                note(block, "checked")

    def test_synopses_have_true_flags(self):
        for block in blocks("text"):
            for usage in re.findall(SYNOPSIS, block.code):
                with self.subTest(str(block), usage=usage):
                    self.check_program(re.sub(r"\[COMMAND\]|[][]", " ", usage).split())

    def test_the_prose_names_true_targets(self):
        for page in PAGES:
            for line in re.findall(r"`(?:\w+=\S+ )*make ([^`]*)`", page.prose):
                with self.subTest(str(page), line=line):
                    self.check_make(commands_of(f"make {line}")[0][1:])

    def test_quick_ones_run(self):
        self.type_blocks()


if __name__ == "__main__":
    main()
