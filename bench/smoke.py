"""Runs the benchmarks at tiny sizes, to show that they work. No figure is judged."""

import json
import os
import subprocess
import sys
import unittest

BUILD = os.environ["abs_top_builddir"]  # noqa: SIM112 (Automake's name)
BENCH = [os.path.join(BUILD, "bench", "bench")]
PATTERNS = [os.path.join(BUILD, "bench", "patterns")]
COMPARE = [sys.executable, os.path.join(os.path.dirname(__file__), "compare"), "--build", BUILD]
TINY = ["--rows", "4", "--seconds", "0"]
# For a workload that has no tiny size.
OPTIMISED = {name: value for name, value in os.environ.items() if name != "POCL_EXTRA_BUILD_FLAGS"}
OPTIMISED["DIM0_CACHE_DIR"] = os.path.join(BUILD, "tests", "scratch", "dim0-cache")


class Smoke(unittest.TestCase):
    def run_program(self, command, status=0, env=None):
        done = subprocess.run(command, capture_output=True, text=True, env=env)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def test_bench_prints_one_json_line(self):
        line = json.loads(self.run_program([*BENCH, "anneal-large", *TINY]).stdout)
        self.assertGreater(line.pop("value"), 0)
        self.assertEqual(line, {"workload": "anneal-large", "peer": "dim0", "unit": "iterations/s"})

    def test_the_tasks_pass_their_check(self):
        command = [*COMPARE, "tasks-launched", *TINY, "--rounds", "1"]
        table = self.run_program(command, env=OPTIMISED).stdout
        self.assertRegex(table, r"tasks-launched, two cores \| [\d.,]+ jobs/s|Absent: tasks-")

    def test_bad_input_is_named(self):
        for command, status, cause in [
            (BENCH, 2, "missing: WORKLOAD"),
            ([*BENCH, "nonsense"], 2, "unknown workload: nonsense"),
            ([*BENCH, "compute", "--rows", "-3"], 2, "not a count"),
            ([*BENCH, "compute", "--seconds"], 2, "without its value: --seconds"),
            ([*BENCH, "sum-narrow", "--values", "10", "--rows", "3"], 1, "3 equal rows"),
            ([*PATTERNS, "sum", "--values", "8"], 2, "not KIND:WIDTH: sum"),
            ([*PATTERNS, "nonsense:4", "--values", "8"], 2, "an unknown kind: nonsense:4"),
            ([*COMPARE, "--peers", "nonsense"], 2, "unknown peer 'nonsense'"),
        ]:
            with self.subTest(command=command):
                done = self.run_program(command, status)
                self.assertIn(cause, done.stderr)
                self.assertEqual(done.stdout, "")

    def test_compare_gives_a_row_or_a_reason_for_everything(self):
        workloads = ["anneal-large", "sum-narrow", "compute", "reduce-small", "reduce-files"]
        workloads += [
            "zarr-sum",
            "stream-scaling",
            "patterns",
            "sgemm",
            "sample-grads",
            "ensemble",
            "ragged",
        ]
        peers = ["--peers", "openmp,jax", "--python", "false"]
        table = self.run_program([*COMPARE, *workloads, *peers, *TINY, "--rounds", "1"]).stdout
        for pattern in [
            r"^\| anneal-large \| [\d.,]+ iterations/s \|",
            r"\| openmp \| [\d.,]+ iterations/s \| [\d.]+ \|$|^Absent: openmp",
            r"^Absent: jax",
            r"^\| sum-narrow \|.* GB/s \| dim0, as 1000 rows \|.* GB/s \| [\d.]+ \|$",
            r"^\| compute, two one-core .*\n\| compute, two `basic` |^Absent: compute",
            r"^\| reduce-small, wall time \| [\d.]+ s \|",
            r"^\| reduce-files, peak memory .* \| \d+ MB \|",
            r"^\| add:1 \| [\d.,e-]+ GB/s \|(.*\n)+\| stream:1000 \| [\d.,e-]+ GB/s \|",
            r"^\| sgemm \| [\d.,e-]+ GFLOP/s \||^Absent: sgemm",
            r"^\| sample-grads \| [\d.,e-]+ rows/s \||^Absent: sample-grads",
            r"^\| ragged \| [\d.,e-]+ items/s \||^Absent: ragged",
            r"^\| ensemble \| [\d.,e-]+ steps/s \||^Absent: ensemble",
            r"^Absent: zarr-sum",
            r"^\| stream-scaling, .npy of 40 rows, peak .* 4 rows \| \d+ MB \| x[\d.]+ \|$",
            r"^Hardware: .+ OpenCL: .+",
        ]:
            self.assertRegex(table, f"(?m){pattern}")


if __name__ == "__main__":
    unittest.main()
