"""The batch scripts of examples/slurm under a real Slurm, with a requeue in the middle."""

import re
import tempfile
import unittest
from pathlib import Path

from local_slurm import LocalSlurm, ask, enter_namespace, obstacle, wait_for
from ranks import OPEN_MPI, RankTest, ranks_main

# isort: split
from support import ANNEAL, SOURCE, skip_all
from training import TRAIN, TrainTest

# Its nodes are one machine, on which MPI's shared memory would clash.
OVER_TCP = {**OPEN_MPI, "OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}


def setUpModule():
    folder = tempfile.TemporaryDirectory(prefix="slurm-")
    unittest.addModuleCleanup(folder.cleanup)
    unittest.enterModuleContext(LocalSlurm(Path(folder.name)))


class Requeueing(RankTest, TrainTest):
    environment = {**OVER_TCP, "ANNEAL": str(ANNEAL), "TRAIN": str(TRAIN), "DIM0_DEVICES": "cpu"}

    def submit(self, script, options, words):
        words = [
            "sbatch",
            "--parsable",
            "-o",
            "log",
            *options,
            SOURCE / "examples/slurm" / script,
            *words,
        ]
        job = self.succeed(*words).strip()
        self.addCleanup(ask, "scancel", job)
        return job

    def log(self):
        path = self.folder / "log"
        return path.read_text() if path.exists() else ""

    def has_ended(self, job):
        return LocalSlurm.job(job)["JobState"] not in ("PENDING", "RUNNING", "COMPLETING")

    def assert_resumed(self, job, total):
        wait_for(lambda: self.has_ended(job), "the job did not end")
        facts, log = LocalSlurm.job(job), self.log()
        self.assertEqual(facts["JobState"], "COMPLETED", log)
        saved = re.findall(r"saved step (\d+)", log)
        self.assertEqual(len(saved), int(facts["Restarts"]), log)
        self.assertEqual(saved, re.findall(r"resuming .* at step (\d+)", log))
        self.assertTrue(saved and 0 < int(saved[0]) < total, log)
        self.assertIn("rank 1: ", log)

    def test_anneal_is_warned_by_its_time_limit(self):
        """Slurm looks at the limits every 30 s, and finds this one near from the start."""
        words = ["--shape=64,10,20", "--iterations=400000"]
        job = self.submit("anneal.sbatch", ["-N2", "-n2", "--time=2"], words)
        wait_for(lambda: "saved step" in self.log() or self.has_ended(job), "no warning came")
        wait_for(lambda: LocalSlurm.job(job)["JobState"] != "RUNNING", "it was not requeued")
        ask("scontrol", "update", f"JobId={job}", "TimeLimit=60")
        self.assert_resumed(job, 400000)
        self.assertEqual(re.findall(r"energy: .*\n", self.log()), [self.succeed(ANNEAL, *words)])

    def test_train_is_warned_by_hand(self):
        self.write_idx(training=200, validation=10)
        words = ["--model=convnet", "--data=data", "--reproducible", "--batch=96", "--steps=600"]
        job = self.submit("train.sbatch", ["-N2", "-n3"], words)
        wait_for(lambda: "epoch: 1," in self.log() or self.has_ended(job), "it did not train")
        self.succeed("scancel", "--batch", "--signal=USR1", job)
        self.assert_resumed(job, 600)
        expected = self.succeed(TRAIN, *words, "--checkpoint=unbroken")
        self.assertEqual(re.findall(r"epoch: .*", self.log()), expected.splitlines())
        self.assert_same_file(f"train-{job}.safetensors", "unbroken")

    def test_a_failure_is_not_requeued(self):
        job = self.submit("anneal.sbatch", ["-n2"], ["missing.npy", "missing.npy"])
        wait_for(lambda: self.has_ended(job), "the job did not end")
        facts = LocalSlurm.job(job)
        self.assertEqual((facts["JobState"], facts["Restarts"]), ("FAILED", "0"))
        self.assertEqual(self.log().count("missing.npy"), 1, self.log())

    def test_a_failure_after_the_warning_is_not_requeued(self):
        """No save is due before the warning's, since the run is one epoch."""
        self.write_idx(training=4000, validation=1)
        (self.folder / "here").mkdir()
        words = ["--model=convnet", "--data=data", "--batch=2", "--steps=2000"]
        job = self.submit(
            "train.sbatch", ["-N2", "-n2", "--export=ALL,CHECKPOINT=here/state"], words
        )
        wait_for(lambda: "loss" in self.log() or self.has_ended(job), "it did not train")
        (self.folder / "here").rmdir()
        self.succeed("scancel", "--batch", "--signal=USR1", job)
        wait_for(lambda: self.has_ended(job), "the job did not end")
        facts = LocalSlurm.job(job)
        self.assertEqual((facts["JobState"], facts["Restarts"]), ("FAILED", "0"), self.log())
        self.assertIn("here/state", self.log())


if __name__ == "__main__":
    if obstacle():
        skip_all(obstacle())
    enter_namespace()
    ranks_main(TRAIN)
