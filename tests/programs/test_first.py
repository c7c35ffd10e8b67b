"""The first example."""

import math
import re

from support import BUILD, SOURCE, ProgramTest, main

FIRST = BUILD / "examples/first"
FIRST_CXX = BUILD / "tests/programs/first_cxx"


class First(ProgramTest):
    def test_is_short(self):
        self.assertLessEqual(len((SOURCE / "examples/first.c").read_text().splitlines()), 25)

    def test_finds_pi(self):
        estimate = float(re.fullmatch(r"pi is about (.*)\n", self.succeed(FIRST))[1])
        standard_error = math.sqrt((32 / 3 - math.pi**2) / 1e7)
        self.assertAlmostEqual(estimate, math.pi, delta=4 * standard_error)

    def test_gives_the_same_as_cxx(self):
        if not FIRST_CXX.exists():
            self.skipTest("configure found no C++17 compiler")
        self.assertEqual(self.succeed(FIRST_CXX, env={"DIM0_DEVICES": "0,0"}), self.succeed(FIRST))

    def test_reports_a_failure(self):
        self.refuse(FIRST, env={"DIM0_DEVICES": "bogus"}, naming=["first: ", "bogus"])


if __name__ == "__main__":
    main(needs_io=False)
