"""Help, wrong usage and the device list: all that needs no kernel."""

import json
import re

from support import ANNEAL, DIM0, SOURCE, ProgramTest, main


class Help(ProgramTest):
    def test_each_command_has_help_on_stdout(self):
        for words, start in [
            ([DIM0], "dim0 COMMAND"),
            ([DIM0, "devices"], "dim0 devices [--json]"),
            ([DIM0, "info"], "dim0 info FILE[:KEY] [--json]"),
            ([DIM0, "map"], "dim0 map EXPR NAME=FILE... -o FILE"),
            ([DIM0, "reduce", "sum"], "dim0 reduce OP EXPR NAME=FILE... [--axis all|0|rows]"),
            ([DIM0, "selftest"], "dim0 selftest [--only NAME,...]"),
            ([ANNEAL], "anneal [--shape N,J,K | A.npy B.npy]"),
        ]:
            with self.subTest(start):
                self.assertTrue(self.succeed(*words, "--help").startswith(f"Usage: {start}"))

    def test_version_is_the_packages(self):
        version = re.search(r"AC_INIT\(\[dim0\], \[(.*?)\]", (SOURCE / "configure.ac").read_text())
        self.assertEqual(self.succeed(DIM0, "--version"), f"dim0 {version[1]}\n")

    def test_a_full_stdout_is_a_failure(self):
        for words in [DIM0, "--version"], [DIM0, "devices"], [DIM0, "selftest"], [ANNEAL, "--help"]:
            with self.subTest(words), open("/dev/full", "wb") as full:
                self.refuse(*words, stdout=full, naming=["standard output", "No space"])


class WrongUsage(ProgramTest):
    def test_dim0(self):
        for line, cause in [
            ("", "Usage"),
            ("frobnicate", "unknown command 'frobnicate'"),
            ("devices --xml", "'--xml'"),
            ("info", "file is missing"),
            ("info a b", "one file"),
            ("info a --xml", "'--xml'"),
            ("reduce", "operation is missing"),
            ("reduce total a a=x", "unknown operation 'total'"),
            ("reduce sum", "expression is missing"),
            ("reduce sum a=x.npy", "no NAME=FILE"),
            ("reduce sum a x.npy", "'x.npy' is not NAME=FILE"),
            ("reduce sum a 2a=x.npy", "identifier"),
            ("reduce sum a =x.npy", "identifier"),
            ("reduce sum a a=", "lacks a file"),
            ("reduce sum a a=x a=y", "bound twice"),
            ("reduce sum a a=x --axis 1", "unknown axis '1'"),
            ("reduce sum a a=x --axis", "--axis needs a value"),
            ("reduce sum a a=x --fast", "unknown option '--fast'"),
            ("reduce sum a a=x -q", "unknown option '-q'"),
            ("reduce sum a a=x --split b", "--split b"),
            ("reduce sum a a=x t=2 --shared t", "--shared t"),
            ("reduce sum a a=x --split a --shared a", "both split and shared"),
            ("reduce sum a a=18446744073709551616", "out of the range"),
            ("reduce sum a a=-9223372036854775809", "out of the range"),
            ("reduce sum a a=1e39f", "out of the range"),
            ("reduce sum a a=1e-999", "out of the range"),
            ("reduce sum a a=08", "octal"),
            ("map a a=x", "needs -o"),
            ("map a a=x -o", "-o needs a value"),
            ("map a a=x -o y -o z", "twice"),
            ("map a a=x -o y --axis 0", "for reduce"),
            ("map a a=x -o y --format csv", "unknown format 'csv'"),
            ("map a a=x -o y --compression lz4", "unknown compression 'lz4'"),
            ("map a a=x -o y --chunk-rows 0", "positive integer"),
            ("map a a=x -o y --chunk-rows 1e3", "positive integer"),
            ("map a a=x -o y --chunk-rows 9223372036854775808", "positive integer"),
            ("map a a=x -o y --sync=1", "takes no value"),
            ("reduce sum a a=x --format npz", "--format needs -o"),
            ("selftest form", "no option 'form'"),
            ("selftest --json=1", "no option '--json=1'"),
            ("selftest --only", "--only needs a value"),
            ("selftest --only form,red", "named 'red'"),
            ("selftest --only=form,", "named ''"),
            ("selftest --only speed --no-speed", "leaves none"),
            ("selftest --timeout 0", "seconds above 0"),
            ("selftest --timeout nan", "seconds above 0"),
            ("selftest --timeout 5s", "seconds above 0"),
            ("selftest --jobs 1.5", "integer from 1 to 64"),
            ("selftest --jobs 65", "integer from 1 to 64"),
            ("selftest --list --json", "no --json"),
        ]:
            with self.subTest(line):
                self.refuse(DIM0, *line.split(), status=2, naming=[cause])
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_anneal(self):
        for line, cause in [
            ("--shape 4,5", "three positive integers"),
            ("--shape 4,5,6,7", "three positive integers"),
            ("--shape 4,0,6", "three positive integers"),
            ("--iterations -1", "--iterations takes"),
            ("--iterations 1e6", "--iterations takes"),
            ("--seed 18446744073709551616", "--seed takes"),
            ("--seed", "--seed"),
            ("--fast", "--fast"),
            ("a.npy", "two files"),
            ("--shape 1,2,3 a.npy b.npy", "not both"),
        ]:
            with self.subTest(line):
                self.refuse(ANNEAL, *line.split(), status=2, naming=[cause])


class Devices(ProgramTest):
    environment = {"POCL_DEVICES": "pthread pthread"}

    def listing(self, selection):
        env = {"DIM0_DEVICES": selection}
        return json.loads(self.succeed(DIM0, "devices", "--json", env=env))

    def test_json_marks_the_selection(self):
        listing = self.listing("1=3,1=0.5")
        devices = listing["devices"]
        self.assertEqual([device["index"] for device in devices], list(range(len(devices))))
        self.assertEqual([device["index"] for device in devices if device["selected"]], [1])
        self.assertEqual(
            [(device["index"], device["weight"]) for device in listing["selected"]],
            [(1, 3), (1, 0.5)],
        )
        self.assertEqual(listing["selection"], "1=3,1=0.5")
        self.assertIsNone(listing["fallback"])

    def test_text_agrees_with_json(self):
        text = self.succeed(DIM0, "devices", env={"DIM0_DEVICES": "1"})
        for device in self.listing("1")["devices"]:
            mark = "*" if device["index"] == 1 else " "
            self.assertIn(f"{mark} {device['index']}: {device['name']} ({device['kind']})", text)

    def test_auto_says_why_it_took_the_cpu(self):
        listing = self.listing("auto")
        if any(device["kind"] == "gpu" for device in listing["devices"]):
            self.skipTest("this machine has a GPU")
        self.assertIn("GPU", listing["fallback"])
        self.assertIn(f"Fallback: {listing['fallback']}", self.succeed(DIM0, "devices"))

    def test_a_bad_selection_fails_but_still_lists(self):
        env = {"DIM0_DEVICES": "99"}
        out, err = self.finish(self.start(DIM0, "devices", env=env), status=1)
        self.assertIn(b"  1: ", out)
        self.assertIn("99", err)
        self.refuse(DIM0, "devices", "--json", env=env, naming=["99"])

    def test_no_driver_says_what_to_install(self):
        env = {"OCL_ICD_VENDORS": str(self.folder)}
        for words in [DIM0, "devices"], [DIM0, "reduce", "sum", "t", "t=1"], [ANNEAL]:
            with self.subTest(words):
                self.refuse(*words, env=env, naming=["pocl"])


if __name__ == "__main__":
    main()
