"""Where results go, and that no failure costs the old output."""

import os
import resource
import stat
import subprocess
import tempfile

import numpy as np
from support import DIM0, NPY_ECHO, ProgramTest, main, npy_bytes

OLD = b"the old output"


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
        self.assert_same(self.load("a.npy"), -self.a)
        self.assertEqual(os.listdir(self.folder), ["a.npy"])

    def test_awkward_paths(self):
        folder = self.folder / "x=1 größe 数据"
        folder.mkdir()
        source, target = folder / "-in put=2.npy", folder / ("ü" * 127)
        np.save(source, self.a)
        self.succeed(DIM0, "map", "-o", target, "--", "-a", f"a={source}")
        self.assert_same(np.load(target), -self.a)

    def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode(self):
        self.succeed(*self.negate, "out.npy", umask=0o027)
        self.assertEqual(stat.S_IMODE(self.out.stat().st_mode), 0o640)
        self.out.chmod(0o604)
        self.succeed(*self.negate, "out.npy", umask=0o027)
        self.assertEqual(stat.S_IMODE(self.out.stat().st_mode), 0o604)

    def test_links_are_followed(self):
        (self.folder / "sub").mkdir()
        (self.folder / "sub/second").symlink_to("../out.npy")
        (self.folder / "first").symlink_to("sub/second")
        for _ in "the link dangles", "it does not":
            self.succeed(*self.negate, "first")
            self.assertTrue((self.folder / "first").is_symlink())
            self.assert_same(self.load("out.npy"), -self.a)
            self.out.write_bytes(OLD)

    def test_a_fifo_is_written_in_place(self):
        os.mkfifo(self.out)
        reader = self.start(NPY_ECHO, "out.npy", "copy.npy")
        self.addCleanup(reader.kill)
        self.succeed(*self.negate, "out.npy")
        self.finish(reader)
        self.assertTrue(self.out.is_fifo())
        self.assert_same(self.load("copy.npy"), -self.a)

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
            (".", "Is a directory"),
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

    def test_a_kill_while_writing_leaves_a_whole_file(self):
        self.out.write_bytes(OLD)
        big = np.ones((4000, 1000))
        self.save(a=big)
        with self.start(*self.negate, "out.npy", stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not self.is_writing(process):
                pass
            process.kill()
        self.assertTrue(self.out.read_bytes() in (OLD, npy_bytes(-big)))
        if process.returncode == 0:
            self.skipTest("the command ended before the kill")

    def is_writing(self, process):
        try:
            return any(
                os.path.dirname(os.readlink(entry)) == str(self.folder.resolve())
                and not os.readlink(entry).endswith("/a.npy")
                and os.stat(entry).st_size > 10**6
                for entry in list(os.scandir(f"/proc/{process.pid}/fd"))
            )
        except OSError:
            return False


if __name__ == "__main__":
    main()
