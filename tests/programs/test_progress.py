"""The progress bar. Work is made long by holding back its input."""

import contextlib
import os
import pty
import signal
import subprocess
import time

import numpy as np
from support import ANNEAL, DIM0, ProgramTest, main, npy_bytes

SUM = [DIM0, "reduce", "sum", "a", "a=/dev/stdin"]
ONES = npy_bytes(np.ones((3000, 1000)))


def read_all(screen):
    shown = b""
    with contextlib.suppress(OSError):  # how a terminal's output ends
        while chunk := os.read(screen, 4096):
            shown += chunk
    return shown.decode()


def rendered(shown):
    """The lines that stay on a screen."""
    lines = []
    for line in shown.split("\n"):
        visible = ""
        for stroke in line.split("\r"):
            visible = stroke + visible[len(stroke) :]
        lines.append(visible.rstrip())
    return lines


class Bar(ProgramTest):
    def start_on_terminal(self, *words):
        """Returns the process and the terminal's other side."""
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        process = self.start(*words, stdin=subprocess.PIPE, stdout=terminal, stderr=terminal)
        self.addCleanup(process.kill)
        os.close(terminal)
        return process, screen

    def test_long_work_has_one_on_a_terminal_alone(self):
        seen, screen = self.start_on_terminal(*SUM)
        logged = self.start(*SUM, stdin=subprocess.PIPE)
        for process in seen, logged:
            process.stdin.write(ONES[:-1])  # more than a pipe holds, so the command has begun
        time.sleep(1.1)
        self.assertEqual(self.finish(logged, feed=ONES[-1:]), (b"3000000\n", ""))
        self.finish(seen, feed=ONES[-1:])
        shown = read_all(screen)
        # On a busy machine, the first frames come before the input is held back.
        self.assertRegex(shown, r"^(\r\[ +\]   \d%[^\r]*)*\r\[#+ *\] [ \d]{2}\d%")
        self.assertEqual(rendered(shown), ["3000000", ""])

    def test_short_work_has_none(self):
        self.finish(self.start(*SUM, stdin=subprocess.PIPE), feed=ONES)  # compiles
        started = time.monotonic()
        process, screen = self.start_on_terminal(*SUM)
        self.finish(process, feed=ONES)
        if time.monotonic() - started >= 1:
            self.skipTest("the machine is too busy for the work to be short")
        self.assertEqual(read_all(screen), "3000000\r\n")

    def test_the_annealers_is_erased_after_an_interrupt(self):
        process, screen = self.start_on_terminal(ANNEAL, "--shape=4,3,2", f"--iterations={10**15}")
        shown = ""
        while "steps/s" not in shown:
            shown += os.read(screen, 4096).decode()
        process.terminate()
        shown += read_all(screen)
        self.finish(process, status=-signal.SIGTERM)
        self.assertRegex(shown, r"\r\[ +\]   0%  energy")
        self.assertEqual(rendered(shown)[-1], "")


if __name__ == "__main__":
    main()
