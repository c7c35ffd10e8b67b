"""`dim0 selftest` with a few checks: its report, and that it fails where it should."""

import contextlib
import os
import platform
import re
import signal
import time
from pathlib import Path

from selftesting import SELFTEST, SelftestTest, results
from support import DIM0, HANG_SECONDS, main

COPY = "form.host-function"  # moves 77 kB each way, and compiles nothing
SHARES = "data.shares"  # moves nothing, and runs on splits only


class Report(SelftestTest):
    def test_only_picks_checks_and_groups(self):
        names = self.listed()
        self.assertEqual(len(names), len(set(names)))
        self.assertEqual(
            self.listed("--only", "speed.sum,random", "--only=form.raw"),
            ["form.raw", "random.philox", "random.streams", "speed.sum"],
        )
        self.assertEqual(self.listed("--only", "speed.launch"), ["speed.launch"])
        self.assertEqual(
            self.listed("--no-speed"), [name for name in names if not name.startswith("speed.")]
        )

    def test_one_device_is_checked_alone_and_split(self):
        names = ["form.condition", "reduce.sum-short"]
        report = self.report("--only", ",".join([*names, SHARES, "speed.launch"]))
        opening, alone, even, uneven, speed = report["stages"]
        self.assertEqual(results(opening), {"opening": "passed"})
        self.assertEqual(results(alone), dict.fromkeys(names, "passed"))
        for stage in even, uneven:
            self.assertIn("3 contexts on device 0", stage["title"])
            self.assertEqual(results(stage), dict.fromkeys([*names, SHARES], "passed"))
        self.assertIn("unequal weights", uneven["title"])
        (launch,) = speed["checks"]
        self.assertEqual((launch["unit"], launch["plain_way"]), ("us", "an empty kernel"))
        self.assertGreater(min(launch["figure"], launch["plain_figure"]), 0)

    def test_the_text_has_what_a_bug_report_needs(self):
        env = {"CUDA_VISIBLE_DEVICES": "2,\x1b3", "DIM0_MEMORY_LIMIT": "48M", "A_SECRET": "hush"}
        text = self.text("--only", COPY, env=env)
        driver = re.search(r"driver (.*)", self.succeed(DIM0, "devices"))[1]
        for key, value in [
            ("dim0", self.succeed(DIM0, "--version").split()[1]),
            ("system", f"{platform.system()} {platform.release()} {platform.machine()}"),
            ("name", "Portable Computing Language"),
            ("driver", driver),
            ("CUDA_VISIBLE_DEVICES", r"2,\x1b3"),
            ("DIM0_MEMORY_LIMIT", "48M"),
            ("POCL_DEVICES", "pthread"),
        ]:
            self.assertRegex(text, rf"\n  {key}: +{re.escape(value)}\n")
        self.assertRegex(text, r"\nLoader\n(  .*\n)*  version: +\d")
        self.assertNotIn("hush", text)
        self.assertEqual(len(re.findall(rf"\n  {COPY} +ok ", text)), 3)
        self.assertRegex(text, r"\nPASSED: 4 passed, 0 failed, 0 skipped, in \d+ s\n$")

    def test_what_a_device_cannot_do_is_skipped_and_says_so(self):
        env = self.simulated(NO_FP64="all")
        text = self.text("--only", f"number.float64,loop.fused,{COPY}", env=env)
        self.assertEqual(len(re.findall(r"number.float64 +skipped: .* no float64\n", text)), 4)
        self.assertEqual(len(re.findall(r"loop.fused +skipped: it is for CPUs\n", text)), 2)
        self.assertIn("PASSED: 5 passed, 0 failed, 6 skipped", text)

    def test_a_speed_does_not_fail_for_want_of_the_devices_own(self):
        env = self.simulated(1, MEMORY="1M", FAIL_CALL="1", FAIL_FUNCTION="clEnqueueCopyBuffer")
        text = self.text("--only", "speed.map", env=env)
        self.assertRegex(text, r"speed.map +[\d.]+ GB/s +no figure for clEnqueueCopyBuffer")


class WrongDevices(SelftestTest):
    def test_wrong_bits_are_shown(self):
        # The kernel adds its row to each of 1009 x 32 values. Now it adds the column.
        env = self.spoilt("-Dget_group_id=get_local_id")
        text = self.text("--only", f"form.raw,{COPY}", status=1, env=env)
        failure = re.search(
            rf"form.raw +FAILED .*\n +{1008 * 32} of {1009 * 32} values differ\n"
            r" +first y\[0, 1\]: expected 0x(\w{8}) \((\d+)\), found 0x(\w{8}) ",
            text,
        )
        self.assertTrue(failure, text)
        self.assertEqual(int(failure[1], 16), int(failure[2]))
        self.assertEqual(int(failure[3], 16), int(failure[2]) + 1)
        self.assertRegex(text, r"\nFailures\n  form.raw +On device 0")
        self.assertIn("FAILED: 4 passed, 3 failed, 0 skipped", text)

    def test_an_inexact_function_is_shown(self):
        env = self.spoilt("-D_cl_sin=_cl_cos")
        text = self.text("--only", "number.functions", status=1, env=env)
        self.assertRegex(text, r"ulp, where 4 are allowed\n +first sines\[0, 0\]: expected")

    def test_a_compile_error_comes_with_its_log(self):
        text = self.text("--only", "form.condition", status=1, env=self.spoilt("-Dfactor="))
        self.assertRegex(text, r"D0_ERR_COMPILE: .*\n(      .*\n)*      .*kernel:1:")

    def test_a_lost_device_stops_no_other_check(self):
        env = self.simulated(FAIL_COMMAND="3", FAIL_DEVICE="0")
        _, lost, sound, *splits = self.report("--only", f"{COPY},{SHARES}", status=1, env=env)[
            "stages"
        ]
        self.assertEqual(results(lost), {COPY: "failed"})
        self.assertIn("CL_OUT_OF_RESOURCES", lost["checks"][0]["message"])
        self.assertEqual(results(sound), {COPY: "passed"})
        self.assertEqual([*map(results, splits)], [{COPY: "failed", SHARES: "passed"}] * 2)

    def test_a_device_that_does_not_start_is_a_failure(self):
        env = self.simulated(FAIL_CALL="1", FAIL_FUNCTION="clCreateContext", FAIL_DEVICE="1")
        (opening,) = self.report("--only", COPY, status=1, env=env)["stages"][0]["checks"]
        self.assertEqual(opening["result"], "failed")
        self.assertIn("clCreateContext", opening["message"])

    def test_no_device_still_gives_a_report(self):
        for env, cause in [
            ({"OCL_ICD_VENDORS": str(self.folder)}, "pocl-opencl-icd"),
            ({"DIM0_DEVICES": "99"}, "no device 99"),
        ]:
            with self.subTest(cause):
                report = self.report(status=1, env=env)
                self.assertLessEqual(env.items(), report["facts"]["Environment"].items())
                self.assertIn(cause, report["stages"][0]["checks"][0]["message"])


def parents():
    """Of each process that has not ended."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, ValueError):
            state, parent = path.read_text(errors="replace").rpartition(")")[2].split()[:2]
            if state != "Z":
                found[int(path.parent.name)] = int(parent)
    return found


class StuckDevices(SelftestTest):
    """The device would take longer over the copy than any test waits."""

    def setUp(self):
        super().setUp()
        self.stuck = self.simulated(1, LINK="64")

    def wait_until(self, condition):
        deadline = time.monotonic() + HANG_SECONDS
        while not (value := condition()):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)
        return value

    def next_worker(self, process):
        """Reads until the report ends with the name of the copy, and returns who is running it."""
        text = b""
        while not re.search(rf"{COPY} +$".encode(), text):
            more = os.read(process.stdout.fileno(), 1 << 16)
            self.assertTrue(more, text)
            text += more
        (worker,) = self.wait_until(
            lambda: [child for child, parent in parents().items() if parent == process.pid]
        )
        return text.decode(), worker

    def test_a_hang_is_cut_short_and_three_end_the_stage(self):
        names = ["form.single", "form.raw", COPY, "form.condition"]
        env = {**self.stuck, "POCL_CACHE_DIR": str(self.folder)}  # compilers get killed too
        report = self.report("--only", ",".join(names), "--timeout=0.1", status=1, env=env)
        self.assertEqual(len(report["stages"]), 4)
        for stage in report["stages"][1:]:
            self.assertEqual([*results(stage).values()], ["failed"] * 3 + ["skipped"])
            self.assertIn("no answer within 0.1 s", stage["checks"][2]["message"])

    def test_a_crash_is_reported_and_the_rest_go_on(self):
        process = self.start(*SELFTEST, "--only", f"{COPY},{SHARES}", env=self.stuck)
        self.addCleanup(process.kill)
        text = ""
        for _ in range(3):
            more, worker = self.next_worker(process)
            text += more
            os.kill(worker, signal.SIGKILL)
        text += self.finish(process, status=1)[0].decode()
        self.assertEqual(len(re.findall(rf"{COPY} +FAILED .*\n.* crashed with signal 9", text)), 3)
        self.assertEqual(len(re.findall(rf"{SHARES} +ok", text)), 2)

    def test_no_worker_outlives_the_command(self):
        process = self.start(*SELFTEST, "--only", COPY, env=self.stuck)
        self.addCleanup(process.kill)
        _, worker = self.next_worker(process)
        process.terminate()
        self.finish(process, status=-signal.SIGTERM)
        self.wait_until(lambda: worker not in parents())


if __name__ == "__main__":
    main()
