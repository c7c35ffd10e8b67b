"""All of `dim0 selftest`, on PoCL and on two simulated GPUs."""

from selftesting import SelftestTest, results
from support import main

BALANCING = "pace.balancing"


class Whole(SelftestTest):
    def setUp(self):
        super().setUp()
        self.speeds = dict.fromkeys(self.listed("--only", "speed"), "passed")
        checks = dict.fromkeys(self.listed("--no-speed"), "passed")
        self.alone = {
            name: checks[name] for name in checks if name not in ("data.shares", BALANCING)
        }
        self.split = {name: checks[name] for name in checks if name != "loop.fused"}
        self.uneven = {name: checks[name] for name in self.split if name != BALANCING}

    def assert_stages(self, report, expected):
        self.assertEqual([*map(results, report["stages"])], [{"opening": "passed"}, *expected])
        for stage in report["stages"][1:]:
            for check in stage["checks"]:
                if check["result"] == "passed":
                    self.assertNotIn("warning", check["message"] or "")
                if check["name"] in self.speeds:
                    self.assertGreater(min(check["figure"], check["plain_figure"]), 0)

    def test_pocl(self):
        self.assert_stages(self.report(), [self.alone, self.split, self.uneven, self.speeds])

    def test_two_simulated_gpus_of_which_one_lacks_float64(self):
        first = {**self.alone, "loop.fused": "skipped"}
        second = {**first, "reduce.sum-float64": "skipped", "number.float64": "skipped"}
        self.assert_stages(
            self.report(env=self.simulated(NO_FP64="1")),
            [first, second, self.split, self.uneven, self.speeds, self.speeds],
        )

    def test_a_compiler_that_reorders_sums_is_caught(self):
        env = self.spoilt("-cl-fast-relaxed-math")
        text = self.text("--only", "reduce.sum-short", status=1, env=env)
        self.assertRegex(text, r"first result: expected 0x\w{8} \(.*\), found 0x\w{8} ")


if __name__ == "__main__":
    main()
