"""Where results go, and that no failure costs the old output."""

import os
import resource
import shutil
import signal
import tempfile
import time

import numpy as np
from support import ANNEAL, DIM0, OPTIMISED, ProgramTest, main, npy_bytes

OLD = b"the old output"


def heed_signals():
    """A test that runs in the background, or under nohup, inherits some as ignored."""
    for number in signal.SIGINT, signal.SIGHUP:
        signal.signal(number, signal.SIG_DFL)


class Output(ProgramTest):
    def setUp(self):
        super().setUp()
        self.a = self.rng.random((300, 500))
        self.negate = [DIM0, "map", "-a", *self.save(a=self.a), "-o"]
        self.out = self.folder / "out.npy"

    def assert_untouched(self):
        self.assertEqual(self.out.read_bytes(), OLD)
        self.assertEqual(sorted(os.listdir(self.folder)), ["a.npy", "out.npy"])

    def test_may_name_an_input(self):
        self.succeed(*self.negate, "a.npy")
        for name in "a.npz", "a.safetensors", "a.zarr":
            with self.subTest(name):
                self.succeed(*self.negate, name)
                self.succeed(DIM0, "map", "-a", f"a={name}", "-o", name)
                self.succeed(DIM0, "map", "-a", f"a={name}", "-o", "out.npy")
                self.assert_same(self.load("out.npy"), self.a)
        self.assert_same(self.load("a.npy"), -self.a)
        self.assertEqual(len(os.listdir(self.folder)), 5)

    def test_a_fifo_is_written_in_place(self):
        os.mkfifo(self.out)
        reader = self.start(DIM0, "map", "-a", "a=out.npy", "-o", "copy.npy")
        self.addCleanup(reader.kill)
        self.succeed(*self.negate, "out.npy")
        self.finish(reader)
        self.assertTrue(self.out.is_fifo())
        self.assert_same(self.load("copy.npy"), self.a)

    def test_stdout_is_written_in_place_even_if_it_is_a_file(self):
        with tempfile.TemporaryFile(buffering=0) as stream:
            stream.write(OLD)
            self.succeed(*self.negate, "/dev/stdout", stdout=stream)
            stream.seek(0)
            self.assertTrue(stream.read() == OLD + npy_bytes(-self.a))

    def test_bad_paths(self):
        (self.folder / "loop").symlink_to("loop")
        for path, cause in [
            ("gone/out.npy", "No such file"),
            (".", "directory"),
            ("a.npy/out.npy", "Not a directory"),
            ("loop", "symbolic links"),
        ]:
            with self.subTest(path):
                self.refuse(*self.negate, path, naming=[f"{path}: ", cause])

    def test_a_full_or_closed_stdout_is_a_failure(self):
        reading, writing = os.pipe()
        os.close(reading)
        with open("/dev/full", "wb") as full, open(writing, "wb") as closed:
            for stream, cause in (full, "No space"), (closed, "Broken pipe"):
                self.refuse(*self.negate, "/dev/stdout", stdout=stream, naming=[cause])
                self.refuse(DIM0, "reduce", "sum", "a", "a=a.npy", stdout=stream, naming=[cause])

    def test_a_compile_error_keeps_the_old_output(self):
        self.out.write_bytes(OLD)
        self.refuse(DIM0, "map", "a + typo", "a=a.npy", "-o", "out.npy", naming=["typo"])
        self.assert_untouched()

    def test_a_write_that_fails_halfway_keeps_the_old_output(self):
        self.succeed(*self.negate, "out.npy")  # the driver writes its own files now
        self.out.write_bytes(OLD)
        self.save(a=np.zeros((3000, 1000)))

        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, 10**7))

        self.refuse(*self.negate, "out.npy", preexec_fn=limit_file_size, naming=["too large"])
        self.assert_untouched()

    def test_damage_that_is_met_halfway_keeps_the_old_output(self):
        self.out.write_bytes(OLD)
        with open(self.folder / "a.npy", "wb") as file:
            np.savez_compressed(file, self.a)
            file.seek(file.tell() // 2)
            file.write(bytes(100))
        self.refuse(*self.negate, "out.npy", naming=["a.npy"])
        self.assert_untouched()


class Signals(ProgramTest):
    environment = OPTIMISED

    def setUp(self):
        super().setUp()
        self.save_zeros("zeros.npy", (10**6, 1000))

    def snapshot(self):
        paths = set(self.folder.rglob("*")) - {self.folder / "zeros.npy"}
        return {path: path.is_file() and path.read_bytes() for path in paths}

    def write_old(self, name):
        self.succeed(DIM0, "map", "-a", *self.save(a=np.ones((2, 2))), "-o", name)
        return self.snapshot()

    def wait_for_reading(self, process):
        """Loading a driver and its kernels reads far less."""
        while process.poll() is None:
            with open(f"/proc/{process.pid}/io") as counters:
                if int(counters.readline().split()[1]) > 200e6:
                    return
            time.sleep(0.005)

    def stop_halfway(self, name, *numbers, **options):
        if not os.path.exists("/proc/self/io"):
            self.skipTest("no /proc/self/io shows how far a process has read")
        process = self.start(DIM0, "map", "-a", "a=zeros.npy", "-o", name, **options)
        self.wait_for_reading(process)
        for number in numbers:
            process.send_signal(number)
        self.assertEqual(self.finish(process, -numbers[-1]), (b"", ""))

    def test_an_interrupt_leaves_the_old_output_and_nothing_else(self):
        for name, number in [
            ("out.npy", signal.SIGINT),
            ("out.zarr", signal.SIGINT),
            ("out.zarr", signal.SIGTERM),
            ("out.zarr", signal.SIGHUP),
        ]:
            with self.subTest(name, signal=number.name):
                before = self.write_old(name)
                self.stop_halfway(name, number, preexec_fn=heed_signals)
                self.assertEqual(self.snapshot(), before)

    def test_an_ignored_signal_stays_ignored(self):
        def like_nohup():
            signal.signal(signal.SIGHUP, signal.SIG_IGN)

        self.stop_halfway("out.npy", signal.SIGHUP, signal.SIGTERM, preexec_fn=like_nohup)

    def test_a_kill_leaves_the_old_output(self):
        for name in "out.npy", "out.zarr":
            with self.subTest(name):
                before = self.write_old(name)
                self.stop_halfway(name, signal.SIGKILL)
                for temporary in self.folder.glob(".*"):
                    shutil.rmtree(temporary) if temporary.is_dir() else temporary.unlink()
                self.assertEqual(self.snapshot(), before)

    def test_a_blocked_pipe_does_not_delay_the_end(self):
        os.mkfifo(self.folder / "fifo")
        process = self.start(DIM0, "map", "-a", *self.save(a=np.ones((500, 500))), "-o", "fifo")
        with open(self.folder / "fifo", "rb", buffering=0) as reader:
            reader.read(1)
            process.terminate()
            self.finish(process, -signal.SIGTERM)

    def test_the_annealer_tidies_up_too(self):
        before = self.write_old("w.zarr")
        process = self.start(ANNEAL, "--shape=4,3,2", f"--iterations={10**15}", "-o", "w.zarr")
        while process.poll() is None and b"rows on" not in process.stderr.readline():
            pass
        process.terminate()
        self.finish(process, -signal.SIGTERM)
        self.assertEqual(self.snapshot(), before)


if __name__ == "__main__":
    main()
