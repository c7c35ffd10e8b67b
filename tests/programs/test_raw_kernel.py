"""The example of an existing kernel, and what DIM0_STATS and DIM0_TRACE show of it."""

import json
import math
import re
from collections import defaultdict

from support import BUILD, OPTIMISED, ProgramTest, main

RAW_KERNEL = BUILD / "examples/raw_kernel"
ROWS, COLUMNS = 10000, 300


class RawKernel(ProgramTest):
    environment = OPTIMISED

    def test_finds_the_mean_of_the_chi_distribution_on_any_devices(self):
        output = self.succeed(RAW_KERNEL)
        mean = float(re.match(r"mean length: (\S+)", output)[1])
        expected = math.sqrt(2) * math.exp(
            math.lgamma((COLUMNS + 1) / 2) - math.lgamma(COLUMNS / 2)
        )
        self.assertAlmostEqual(mean, expected, delta=4 * math.sqrt(0.5 / ROWS))
        self.assertEqual(self.succeed(RAW_KERNEL, env={"DIM0_DEVICES": "0=3,0=1"}), output)

    def test_usage(self):
        self.assertIn("Usage", self.succeed(RAW_KERNEL, "--help"))
        self.refuse(RAW_KERNEL, "what", naming=["Usage"], status=2)

    def test_stats_are_printed_only_when_asked_for(self):
        env = {"DIM0_DEVICES": "0=3,0=1"}
        self.assertEqual(self.finish(self.start(RAW_KERNEL, env={**env, "DIM0_STATS": "0"}))[1], "")
        _, err = self.finish(self.start(RAW_KERNEL, env={**env, "DIM0_STATS": "1"}))
        rows = re.findall(r"^ +\d +(\d+) +\d+ +\d+% .*B .*B .* s  \S", err, re.MULTILINE)
        # The random values, the kernel and the mean each pass over the rows.
        self.assertEqual(rows, [str(3 * 7500), str(3 * 2500)], err)
        self.assertRegex(err, r"overlap: [\d.]+ of 2 at once.*\n  [A-Z].*\.\n$")
        self.refuse(RAW_KERNEL, env={"DIM0_STATS": "yes"}, naming=["DIM0_STATS", "yes"])

    def test_the_trace_has_tracks_for_each_device(self):
        self.succeed(RAW_KERNEL, env={"DIM0_DEVICES": "0=3,0=1", "DIM0_TRACE": "run.json"})
        events = json.loads((self.folder / "run.json").read_text())
        names = {
            (e["name"], e["pid"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"
        }
        tracks = defaultdict(list)
        for event in (e for e in events if e["ph"] == "X"):
            process = names["process_name", event["pid"], 0][: len("device 0")]
            tracks[process, names["thread_name", event["pid"], event["tid"]]].append(event)
        for device in "device 0", "device 1":
            labels = [event["name"] for event in tracks[device, "kernels"]]
            self.assertEqual(labels[:2], ["d0_normal()", "row_norms"])
            self.assertIn("row_norms", [event["name"] for event in tracks[device, "compiling"]])
        sent = [e for (d, t), es in tracks.items() for e in es if d == "device 1" and "transf" in t]
        self.assertEqual([event["name"] for event in sent], ["from the device"])
        # Rows 7500 to 9999 are these many whole subtrees, of a float each.
        self.assertEqual(sent[0]["args"]["bytes"], 4 * 9)
        for track in tracks.values():
            for before, after in zip(track, track[1:]):
                self.assertLessEqual(before["ts"] + before["dur"], after["ts"] + 1e-6)

    def test_a_trace_that_cannot_be_written_is_a_failure(self):
        self.refuse(RAW_KERNEL, env={"DIM0_TRACE": "gone/run.json"}, naming=["gone/run.json"])
        self.finish(self.start(RAW_KERNEL, env={"DIM0_TRACE": "/dev/full"}), status=1)


if __name__ == "__main__":
    main(needs_io=False)
