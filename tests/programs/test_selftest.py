"""`dim0 selftest` with a few checks: its report, and that it fails where it should."""

import contextlib
import os
import platform
import re
import signal
import subprocess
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

    def test_a_stand_in_for_float64_makes_no_split(self):
        env = self.simulated(NO_FP64="0", CPU="1")
        report = self.report("--only", SHARES, env=env)
        self.assertEqual(report["facts"]["Selected 1"]["device"], "1, for float64 work only")
        _, even, uneven = report["stages"]
        for stage in even, uneven:
            self.assertIn("3 contexts on device 0", stage["title"])
            self.assertEqual(results(stage), {SHARES: "passed"})

    def failing_copy(self, code):
        return self.simulated(
            1, MEMORY="1M", FAIL_CALL="1", FAIL_FUNCTION="clEnqueueCopyBuffer", FAIL_CODE=code
        )

    def test_a_plain_speed_is_left_out_for_want_of_memory(self):
        text = self.text("--only", "speed.map", env=self.failing_copy("-4"))
        self.assertRegex(text, r"speed.map +[\d.]+ GB/s +no figure for clEnqueueCopyBuffer")
        self.assertIn("clEnqueueCopyBuffer gives -4: too little memory", text)

    def test_any_other_error_in_a_plain_speed_is_a_failure(self):
        text = self.text("--only", "speed.map", status=1, env=self.failing_copy("-9999"))
        self.assertRegex(text, r"speed.map +FAILED .*\n.*clEnqueueCopyBuffer gives -9999\n")

    def test_launches_are_sliced_and_balanced(self):
        env = self.simulated(REPORT="1")
        out, err = self.finish(self.start(*SELFTEST, "--only", "pace", env=env), 0)
        text = out.decode()
        launches = re.findall(r"pace.slices +ok .*\n +(\d+) launches", text)
        self.assertEqual(len(launches), 4)
        # The first worker that launches anything runs only that check, on device 0.
        kernels = re.search(r" kernels=([1-9]\d*)", err)
        self.assertGreater(int(kernels[1]), int(launches[0]))
        self.assertEqual(len(re.findall(r"pace.balancing +ok .*\n +(no )?rows moved", text)), 1)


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

    def test_a_device_that_does_not_start_fails_and_the_rest_are_checked(self):
        for count, split in (2, "3 contexts on device 1"), (3, "the 2 devices that started"):
            env = self.simulated(
                count, FAIL_CALL="1", FAIL_FUNCTION="clCreateContext", FAIL_DEVICE="0"
            )
            first, *rest = self.report("--only", COPY, status=1, env=env)["stages"]
            self.assertEqual(results(first), {"opening": "failed"})
            self.assertIn("clCreateContext", first["checks"][0]["message"])
            self.assertNotIn("d0_runtime_queue", first["checks"][0]["message"])
            self.assertEqual([*map(results, rest)], [{COPY: "passed"}] * (count + 1))
            self.assertIn("On device 1", rest[0]["title"])
            self.assertIn(split, rest[-1]["title"])

    def test_a_context_that_does_not_start_in_a_later_stage_gives_its_cause(self):
        env = self.simulated(1, FAIL_CALL="2", FAIL_FUNCTION="clCreateContext")
        first, split, _ = self.report("--only", SHARES, status=1, env=env)["stages"]
        self.assertEqual(results(first), {"opening": "passed"})
        self.assertRegex(split["checks"][0]["message"], r"is lost\nwarning: .*clCreateContext")

    def test_elements_that_are_not_updated_once_are_shown(self):
        # Every work-group now takes the first one's elements.
        env = {**self.simulated(1), **self.spoilt("-Dget_group_id=get_global_offset")}
        text = self.text("--only", "pace.slices", status=1, env=env)
        self.assertRegex(text, r"pace.slices +FAILED .*\n.*launch 1, .* values differ")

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

    def next_worker(self, process, ending=f"{COPY} +"):
        """Reads until the report ends so, and returns the worker that is running."""
        text = b""
        while not re.search(f"{ending}$".encode(), text):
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

    def test_a_survey_that_does_not_end_cleanly_is_a_failure(self):
        # The layer's report at exit goes to a full pipe, which holds the process till it is killed.
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(writer, bytes(4096))
        os.set_blocking(writer, True)
        process = subprocess.Popen(
            [*SELFTEST, "--only", SHARES],
            stdout=subprocess.PIPE,
            stderr=writer,
            env={**os.environ, **self.simulated(1, REPORT="1")},
        )
        self.addCleanup(process.kill)
        os.close(writer)
        _, worker = self.next_worker(process, r"opening +ok .*\n")
        os.kill(worker, signal.SIGKILL)
        os.close(reader)
        text = process.communicate(timeout=HANG_SECONDS)[0].decode()
        self.assertRegex(text, r"^  closing +FAILED .*\n.* crashed with signal 9")
        self.assertIn("FAILED: 3 passed, 1 failed", text)
        self.assertEqual(process.returncode, 1)

    def test_no_worker_outlives_the_command(self):
        process = self.start(*SELFTEST, "--only", COPY, env=self.stuck)
        self.addCleanup(process.kill)
        _, worker = self.next_worker(process)
        process.terminate()
        self.finish(process, status=-signal.SIGTERM)
        self.wait_until(lambda: worker not in parents())


if __name__ == "__main__":
    main()
