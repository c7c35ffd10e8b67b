"""What the quick and the whole tests of `dim0 selftest` share."""

import json
import os

from support import DIM0, HANG_SECONDS, LAYER, ProgramTest

SELFTEST = [DIM0, "selftest", f"--timeout={HANG_SECONDS}"]


def results(stage):
    return {check["name"]: check["result"] for check in stage["checks"]}


class SelftestTest(ProgramTest):
    environment = {"POCL_DEVICES": "pthread"}

    def simulated(self, count=2, **variables):
        """The environment of simulated GPUs. A leak or a misuse of OpenCL fails the self-test."""
        if not LAYER.exists():
            self.skipTest("the strict GPU layer was not built")
        variables = {"MEMORY": "256M", "CHECK_AT_EXIT": "1", **variables}
        return {
            "OPENCL_LAYERS": str(LAYER),
            "POCL_DEVICES": " ".join(["pthread"] * count),
            **{f"STRICT_GPU_{name}": value for name, value in variables.items()},
        }

    def spoilt(self, flags):
        """The environment of a PoCL that compiles wrongly. Its programs are kept apart."""
        return {
            "POCL_EXTRA_BUILD_FLAGS": f"{os.environ.get('POCL_EXTRA_BUILD_FLAGS', '')} {flags}",
            "DIM0_CACHE_DIR": str(self.folder),
        }

    def text(self, *words, status=0, env=None):
        return self.finish(self.start(*SELFTEST, *words, env=env), status)[0].decode()

    def report(self, *words, status=0, env=None):
        """The report as JSON, whose totals must be those of its checks."""
        process = self.start(*SELFTEST, "--json", *words, env=env)
        self.addCleanup(process.kill)
        out, err = process.communicate(timeout=3 * HANG_SECONDS)
        self.assertEqual(process.returncode, status, (out + err).decode())
        report = json.loads(out)
        found = [check["result"] for stage in report["stages"] for check in stage["checks"]]
        for result in "passed", "failed", "skipped":
            self.assertEqual(report[result], found.count(result))
        return report

    def listed(self, *words):
        return [line.split()[0] for line in self.text("--list", *words).splitlines()]
