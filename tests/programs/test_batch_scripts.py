"""When the scripts of examples/slurm requeue their job, with stand-ins for Slurm's commands."""

import os
import shutil
import signal

from support import SOURCE, ProgramTest, main, skip_all

# It ends by the command in ENDING, at the warning if WAITS is set.
SRUN = """#!/bin/sh
trap 'trap - USR1; eval "$ENDING"' USR1
echo started
while [ "$WAITS" ]; do sleep 0.01; done
trap - USR1
eval "$ENDING"
"""
SCONTROL = """#!/bin/sh
echo "$@"
"""
BY_WARNING = 128 + signal.SIGUSR1


class Requeueing(ProgramTest):
    def setUp(self):
        super().setUp()
        for name, text in ("srun", SRUN), ("scontrol", SCONTROL):
            (self.folder / name).write_text(text)
            (self.folder / name).chmod(0o755)

    def assert_job(self, ending, status, is_warned=True, is_requeued=False):
        env = {
            "PATH": f"{self.folder}:{os.environ['PATH']}",
            "SLURM_JOB_ID": "7",
            "ENDING": ending,
            "WAITS": "yes" if is_warned else "",
        }
        for script in "anneal.sbatch", "train.sbatch":
            with self.subTest(script=script, ending=ending):
                process = self.start("bash", SOURCE / "examples/slurm" / script, env=env, bufsize=0)
                self.assertEqual(process.stdout.readline(), b"started\n")
                if is_warned:
                    process.send_signal(signal.SIGUSR1)
                out, _ = self.finish(process, status)
                self.assertEqual(out, b"requeue 7\n" if is_requeued else b"")

    def test_a_job_that_the_warning_stops_is_requeued(self):
        self.assert_job(f"sleep 0.1; exit {BY_WARNING}", BY_WARNING, is_requeued=True)
        self.assert_job("kill -USR1 $$", BY_WARNING, is_requeued=True)

    def test_one_that_fails_after_the_warning_is_not(self):
        self.assert_job("exit 1", 1)
        self.assert_job("sleep 0.1; exit 1", 1)
        self.assert_job("kill -KILL $$", 128 + signal.SIGKILL)

    def test_one_that_finishes_after_the_warning_is_not(self):
        self.assert_job("exit 0", 0)

    def test_one_that_was_not_warned_is_not(self):
        for status in 0, 1, BY_WARNING:
            self.assert_job(f"exit {status}", status, is_warned=False)


if __name__ == "__main__":
    if not shutil.which("bash"):
        skip_all("the scripts need bash")
    main(needs_io=False)
