"""What the checks of the interfaces share."""

import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parent.parent


class Skip(Exception):
    """This build or machine cannot tell; the argument says why."""


def output_of(*words, **options):
    return subprocess.check_output(words, text=True, **options)


class LineRecord:
    """A file of facts, one a line, of which each must stay true.

    `survey` gives the present ones, and `is_kept` tells whether they uphold a recorded one.
    """

    def __init__(self, name, survey, is_kept=lambda fact, present: fact in present):
        self.path, self.survey, self.is_kept = HERE / name, survey, is_kept

    def write(self):
        self.path.write_text("".join(f"{fact}\n" for fact in sorted(set(self.survey()))))

    def breaks(self):
        present = set(self.survey())
        recorded = self.path.read_text().splitlines()
        return [f"gone or changed: {fact}" for fact in recorded if not self.is_kept(fact, present)]
