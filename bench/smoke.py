"""Runs the benchmarks at tiny sizes, to show that they work. No figure is judged."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

BUILD = os.environ["abs_top_builddir"]  # noqa: SIM112 (Automake's name)
BENCH = [os.path.join(BUILD, "bench", "bench")]
PATTERNS = [os.path.join(BUILD, "bench", "patterns")]
COMPARE = [sys.executable, "-B", str(Path(__file__).with_name("compare")), "--build", BUILD]
TINY = ["--rows", "4", "--seconds", "0"]
# For a workload that has no tiny size.
OPTIMISED = {name: value for name, value in os.environ.items() if name != "POCL_EXTRA_BUILD_FLAGS"}
OPTIMISED["DIM0_CACHE_DIR"] = os.path.join(BUILD, "tests", "scratch", "dim0-cache")


class Programs(unittest.TestCase):
    def run_program(self, command, status=0, env=None):
        done = subprocess.run(command, capture_output=True, text=True, env=env)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done


class Smoke(Programs):
    def test_bench_prints_one_json_line(self):
        line = json.loads(self.run_program([*BENCH, "anneal-large", *TINY]).stdout)
        self.assertGreater(line.pop("value"), 0)
        self.assertEqual(line, {"workload": "anneal-large", "peer": "dim0", "unit": "iterations/s"})

    def test_the_tasks_pass_their_check(self):
        command = [*COMPARE, "tasks-launched", *TINY, "--rounds", "1"]
        table = self.run_program(command, env=OPTIMISED).stdout
        self.assertRegex(table, r"tasks-launched, two cores \| [\d.,]+ jobs/s|Absent: tasks-")

    def test_the_python_package_is_timed_beside_c(self):
        command = [*COMPARE, "python-sum-small", "python-anneal-large", *TINY, "--rounds", "1"]
        table = self.run_program(command).stdout
        if "Absent: python-" in table:
            self.skipTest("this build has no Python package")
        self.assertRegex(table, r"python-sum-small, a call beyond C's \| -?[\d.]+ µs")
        self.assertRegex(table, r"python-anneal-large \| [\d.,]+ iterations/s \| dim0, from C")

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
            ([*BENCH, "compute", "--reproducible"], 2, "--reproducible does not apply to: compute"),
            ([*PATTERNS, "sum:1", "--first-step"], 2, "--first-step does not apply to: sum:1"),
            ([*COMPARE, "--networks", "ragged"], 2, "unknown network 'ragged'"),
            ([*COMPARE, "--avx2", "--gpu"], 2, "does not go with --gpu"),
            ([*COMPARE, "--json", f"{BUILD}/missing/a.json"], 2, "a.json is a folder, or lies in"),
            ([*COMPARE, "--chart", f"{BUILD}/a.png"], 2, "must end in .svg"),
            ([*COMPARE, "sgemm", "--from", __file__], 2, "takes no workload"),
            ([*COMPARE, "--from", __file__], 1, "smoke.py is not a file that --json wrote"),
            ([*COMPARE, "--from", f"{BUILD}/missing"], 1, "missing: No such file"),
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
            r"^\| sample-grads \|.*\| writing alone \| [\d.,]+ rows/s \||^Absent: sample-grads",
            r"^\| ragged, peak memory \| \d+ MB \||^Absent: ragged",
            r"^\| ragged \| [\d.,e-]+ items/s \||^Absent: ragged",
            r"^\| ensemble \| [\d.,e-]+ steps/s \||^Absent: ensemble",
            r"^Absent: zarr-sum",
            r"^\| stream-scaling, .npy of 40 rows, peak .* 4 rows \| \d+ MB \| x[\d.]+ \|$",
            r"^Hardware: .+ OpenCL: .+",
        ]:
            self.assertRegex(table, f"(?m){pattern}")

    def test_oddnet_passes_its_check_and_takes_a_first_step(self):
        command = [*BENCH, "oddnet", "--rows", "1", "--seconds", "0"]
        first = subprocess.run([*command, "--first-step"], capture_output=True, text=True)
        if "which this build lacks" in first.stderr:
            self.skipTest("this build lacks libdim0-nn")
        self.assertEqual(first.returncode, 0, first.stderr)
        for done in [first, self.run_program([*command, "--reproducible"])]:
            line = json.loads(done.stdout)
            self.assertEqual((line["workload"], line["unit"]), ("oddnet", "images/s"))


# It stands in for bench/bench and for the peers' interpreter, and logs how it was run.
STAND_IN = """#!/bin/sh
[ "$1" != -c ] || exec echo 1.0
case "$*" in
*--first-step*)
    [ -d "$DIM0_CACHE_DIR" ] && [ -d "$POCL_CACHE_DIR" ] && state=warm || state=cold
    mkdir -p "$DIM0_CACHE_DIR" "$POCL_CACHE_DIR" ;;
*) state=$POCL_KERNELLIB_NAME:$ATEN_CPU_CAPABILITY ;;
esac
echo "$state" >>"$0.log"
case "$*" in
*oddnet\\ torch-nhwc*) value=400 ;;
*torch-nhwc*) value=50 ;;
*py\\ *\\ torch\\ *) value=100 ;;
*--reproducible*) value=150 ;;
*) value=200 ;;
esac
echo '{"workload": "any", "peer": "any", "value": '$value', "unit": "images/s"}'
"""


class Reports(Programs):
    """On made-up figures, so that the ratios are known."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory(dir=BUILD)
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        (self.folder / "tools").symlink_to(Path(BUILD, "tools"))
        self.program = self.folder / "bench" / "bench"
        self.program.parent.mkdir()
        self.program.write_text(STAND_IN)
        self.program.chmod(0o755)

    def compare(self, *words, status=0):
        peers = ["--peers", "torch", "--python", self.program]
        return self.run_program([*COMPARE, "--build", self.folder, *peers, *words], status)

    def log(self):
        return self.program.with_suffix(".log").read_text().split()

    def test_each_round_of_a_first_run_starts_with_empty_caches(self):
        table = self.compare("first-run", "--networks", "convnet", "--rounds", "2").stdout
        self.assertEqual(self.log(), ["cold", "warm", "cold", "warm"])
        self.assertRegex(table, r"convnet, cold \| [\d.]+ s .*\n\| first-run, convnet, warm \|")

    def test_avx2_holds_both_sides(self):
        if "avx2" not in Path("/proc/cpuinfo").read_text().split():
            self.skipTest("this processor lacks AVX2")
        table = self.compare("convnet", "--avx2", "--rounds", "1").stdout
        self.assertEqual(self.log(), ["avx2:avx2"] * 3)
        self.assertIn("| convnet, AVX2 | 200 images/s | torch | 100 images/s | 2.00 |", table)

    def test_runs_join_in_one_table_and_a_chart_of_the_fastest_peers(self):
        first, second, svg = (self.folder / name for name in ["1.json", "2.json", "chart.svg"])
        self.compare("convnet", "oddnet", "--rounds", "1", "--json", first)
        done = self.compare("reproducible", "--json", second, "--chart", svg, status=1)
        self.assertIn("nothing to chart", done.stderr)
        table = self.compare("--from", first, second, "--chart", svg).stdout
        for line in [
            "| convnet | 200 images/s | torch-nhwc | 50 images/s | 4.00 |",
            "| oddnet | 200 images/s | torch-nhwc | 400 images/s | 0.50 |",
            "| reproducible, resnet18 | 150 images/s | dim0, without | 200 images/s | 0.75 |",
            "For reproducible: Medians of 3 rounds of 3 s.",
        ]:
            self.assertIn(line, table.splitlines())
        self.assertRegex(table, r"oddnet, peak memory \| \d+ MB \| torch\S* \| \d+ MB \|")

        chart = ElementTree.parse(svg)
        line = chart.find("{*}path[@stroke-width]")
        one = float(line.get("d").split()[0].removeprefix("M"))
        bars = [(float(bar.get("x")), float(bar.get("width"))) for bar in chart.findall("{*}rect")]
        self.assertEqual([round(width / (one - x), 2) for x, width in bars], [2, 0.5])


if __name__ == "__main__":
    unittest.main()
