"""The example of ragged arrays, which checks its own result on the host."""

import re

from support import BUILD, ProgramTest, main

RAGGED = BUILD / "examples/ragged_kernel"


class Ragged(ProgramTest):
    def test_gives_the_same_on_any_devices(self):
        alone = self.succeed(RAGGED, env={"DIM0_DEVICES": "0"})
        self.assertRegex(alone, r"^1000 items with \d{5} entries agree with the host\nsum: \S+\n$")
        self.assertEqual(self.succeed(RAGGED, env={"DIM0_DEVICES": "0=2,0=1,0=4"}), alone)
        limited = {"DIM0_DEVICES": "0,0", "DIM0_MEMORY_LIMIT": "512K"}
        self.assertEqual(self.succeed(RAGGED, env=limited), alone)
        self.assertNotEqual(self.succeed(RAGGED, "--seed", "1"), alone)

    def test_takes_few_items_and_empty_ones(self):
        for items, longest in (0, 5), (2, 5), (7, 0):
            with self.subTest(items=items, longest=longest):
                words = f"--items={items}", f"--longest={longest}"
                out = self.succeed(RAGGED, *words, env={"DIM0_DEVICES": "0,0,0"})
                counts = re.match(r"(\d+) items with (\d+) entries", out)
                self.assertEqual(int(counts[1]), items)
                self.assertLessEqual(int(counts[2]), items * longest)

    def test_has_help(self):
        self.assertIn("Usage: ragged_kernel [--items N]", self.succeed(RAGGED, "--help"))

    def test_refuses_wrong_usage(self):
        for word in "--items=-1", "--longest=x", "--seed=", "--bogus", "file":
            with self.subTest(word):
                self.refuse(RAGGED, word, status=2, naming=["ragged_kernel --help"])

    def test_reports_a_failure(self):
        self.refuse(RAGGED, env={"DIM0_DEVICES": "bogus"}, naming=["ragged_kernel: ", "bogus"])
        small = {"DIM0_MEMORY_LIMIT": "64K"}
        self.refuse(RAGGED, "--items=9", "--longest=9000", env=small, naming=["never cut"])


if __name__ == "__main__":
    main(needs_io=False)
