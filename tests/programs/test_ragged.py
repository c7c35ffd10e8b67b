"""examples/ragged. tests/nn/pytorch compares its model with PyTorch's."""

import signal

from support import BUILD, ProgramTest, main
from training import figures

RAGGED = BUILD / "examples/ragged"
SMALL = [RAGGED, "--items=10", "--longest=3", "--batch=4"]


class Ragged(ProgramTest):
    def content(self, name):
        return (self.folder / name).read_bytes()

    def test_learns(self):
        words = "--items=256", "--longest=12", "--batch=16", "--epochs=3"
        lines = [figures(line) for line in self.succeed(RAGGED, *words).splitlines()]
        self.assertEqual([line[0] for line in lines], [0, 1, 2])
        self.assertLess(lines[-1][2], lines[0][2] / 2)
        self.assertGreater(lines[-1][3], 0.85)

    def test_takes_fewer_items_than_devices_and_only_empty_ones(self):
        for words in ["--items=2"], ["--items=5", "--longest=0"]:
            with self.subTest(words):
                out = self.succeed(RAGGED, *words, "--steps=6", env={"DIM0_DEVICES": "0,0,0"})
                first, *_, last = map(figures, out.splitlines())
                self.assertLess(last[1], first[1])

    def test_a_resumed_run_has_the_bits_of_an_unbroken_one(self):
        self.environment = {"DIM0_DEVICES": "0,0,0"}
        unbroken = self.succeed(*SMALL, "--epochs=3", "--checkpoint=a").splitlines()
        self.succeed(*SMALL, "--steps=4", "--checkpoint=b", "--resume")
        self.assertFalse(self.content("a") == self.content("b"))
        resumed = self.succeed(*SMALL, "--epochs=3", "--checkpoint=b", "--resume").splitlines()
        self.assertEqual(resumed, unbroken[1:])
        self.assertTrue(self.content("a") == self.content("b"))
        self.refuse(*SMALL, "--steps=8", "--checkpoint=b", "--resume", naming=["past --steps"])
        self.refuse(RAGGED, "--items=9", "--checkpoint=b", "--resume", naming=["10 rows"])

    def test_a_signal_saves_the_run(self):
        process = self.start(*SMALL, "--epochs=1000000", "--checkpoint=a")
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        self.assertIn("go on with --resume", self.finish(process, -signal.SIGTERM)[1])

    def test_has_help(self):
        self.assertIn("Usage: ragged [--items N]", self.succeed(RAGGED, "--help"))

    def test_refuses_wrong_usage(self):
        for word in "--items=0", "--longest=x", "--seed=", "--batch=-1", "--resume", "-x", "file":
            with self.subTest(word):
                self.refuse(RAGGED, word, status=2, naming=["ragged --help"])

    def test_reports_a_failure(self):
        self.refuse(*SMALL, "--init=absent", naming=["ragged: ", "absent"])
        self.refuse(*SMALL, "--checkpoint=no/folder", naming=["ragged: ", "no/folder"])


if __name__ == "__main__":
    main(needs_io=False)
