"""The example of ensembles: resuming, usage and bad input. PyTorch judges its results elsewhere."""

import os
import re

import numpy as np
from support import BUILD, ProgramTest, main, safetensors_bytes, skip_all

ENSEMBLE = BUILD / "examples/ensemble"
SMALL = ENSEMBLE, "--pairs=2", "--steps=2"
RESUMED = "--checkpoint=run", "--resume"


class Runs(ProgramTest):
    def test_resumes_to_the_same_result(self):
        whole = self.succeed(*SMALL, "--rounds=3", "--seed=5", "--checkpoint=whole")
        lines = re.findall(r"(?m)^round: (\d), loss: \S+, residual: (\S+)$", whole)
        self.assertEqual([number for number, _ in lines], ["0", "1", "2"])
        self.assertTrue(all(np.diff([float(residual) for _, residual in lines]) < 0), whole)

        first = self.succeed(*SMALL, "--rounds=1", "--seed=5", *RESUMED)
        rest = self.succeed(*SMALL, "--rounds=3", "--init=absent", *RESUMED)
        self.assertEqual(first + rest, whole)
        self.assertEqual((self.folder / "run").read_bytes(), (self.folder / "whole").read_bytes())

    def test_has_help(self):
        self.assertIn("Usage: ensemble [--pairs N]", self.succeed(ENSEMBLE, "--help"))


class Refusals(ProgramTest):
    def test_wrong_usage(self):
        for word, cause in (
            ("--pairs=0", "--pairs takes"),
            ("--pairs=1001", "--pairs takes"),
            ("--rounds=-1", "--rounds takes"),
            ("--steps=0", "--steps takes"),
            ("--steps=2x", "--steps takes"),
            ("--seed=18446744073709551616", "--seed takes"),
            ("--resume", "needs --checkpoint"),
            ("--nonsense", "--nonsense"),
            ("data.npy", "options only"),
        ):
            with self.subTest(word):
                self.refuse(ENSEMBLE, word, naming=[cause, "ensemble --help"], status=2)

    def test_a_checkpoint_of_another_run_is_kept(self):
        self.succeed(*SMALL, "--rounds=1", *RESUMED)
        saved = (self.folder / "run").read_bytes()
        for word, causes in (
            ("--pairs=3", ["run", 'lacks the tensor "4.0.weight"']),
            ("--pairs=1", ["run", '"2.0.bias", which the ensemble lacks']),
            ("--steps=3", ["step 2", "--steps 3"]),
            ("--rounds=0", ["past --rounds 0"]),
            ("--seed=1", ["saved with --seed 0"]),
        ):
            with self.subTest(word):
                self.refuse(*SMALL, word, *RESUMED, naming=causes)
        self.assertEqual(os.listdir(self.folder), ["run"])
        self.assertEqual((self.folder / "run").read_bytes(), saved)

    def test_an_unrelated_file_is_not_replaced(self):
        np.save(self.folder / "data.npy", np.arange(3))
        self.refuse(*SMALL, "--checkpoint=data.npy", naming=["data.npy is no checkpoint"])
        self.assertEqual(np.load(self.folder / "data.npy").tolist(), [0, 1, 2])

    def test_files_that_are_no_use(self):
        (self.folder / "run").write_text("no checkpoint")
        self.refuse(*SMALL, *RESUMED, naming=["run"])
        self.assertEqual((self.folder / "run").read_text(), "no checkpoint")
        (self.folder / "other").write_bytes(
            safetensors_bytes({"0.0.weight": ("F32", [1], b"0000")})
        )
        self.refuse(*SMALL, "--init=other", naming=["other", "0.0.weight", "(64, 32)"])
        self.refuse(*SMALL, "--init=absent", naming=["absent"])
        self.refuse(*SMALL, "--checkpoint=absent/run", naming=["absent/run"])


if __name__ == "__main__":
    if not ENSEMBLE.exists():
        skip_all("configure left out libdim0-nn")
    main()
