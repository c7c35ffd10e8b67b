"""The subcommands and flags of the dim0 command, and the variables of the environment."""

import re
import subprocess
from pathlib import Path

from records import SOURCE, LineRecord, Skip, output_of

DIM0 = "tools/dim0"


def takes(subcommand, flag):
    """A later word is sure to be refused, so no work starts."""
    words = [DIM0, subcommand, flag, "--unheard-of", "--unheard-of"]
    refusal = subprocess.run(words, text=True, capture_output=True).stderr
    return f"'{flag}'" not in refusal


def survey_flags():
    if not Path(DIM0).exists():
        raise Skip("not built")
    for subcommand in re.findall(r"(?m)^  dim0 ([a-z]+) ", output_of(DIM0, "--help")):
        yield subcommand
        flags = re.findall(r"(?m)^  (--?[a-z][-a-z]*)", output_of(DIM0, subcommand, "--help"))
        yield from (f"{subcommand} {flag}" for flag in flags if takes(subcommand, flag))
    if subprocess.run([DIM0, "--version"], capture_output=True).returncode == 0:
        yield "--version"


def survey_variables():
    for path in (SOURCE / "lib").rglob("*.c"):
        yield from re.findall(r'"(DIM0_[A-Z0-9_]+)"', path.read_text())


FLAGS = LineRecord("command.txt", survey_flags)
VARIABLES = LineRecord("variables.txt", survey_variables)
