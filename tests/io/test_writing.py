"""NumPy and safetensors read back what dim0 writes, and no failure costs the old output."""

import io
import json
import os
import resource
import signal
import stat
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from fixtures import TYPES, npy, npz, random_array, safetensors_with_header, tensor
from io_support import IoTest, main

OLD = b"the old output"
HOWS = ["add", "create"]
OUTPUTS = ["out.npy", "out.npz", "out.safetensors"]


class ReadBack(IoTest):
    def members(self):
        members = {code: random_array(self.rng, code, (7, 3)) for code in TYPES}
        members["größe/数据 1"] = random_array(self.rng, "f4", (601, 1000))
        return {
            **members,
            "scalar": np.array(2.5),
            "empty": np.zeros((0, 2)),
            "thin": np.ones((3, 0)),
        }

    def copies(self, source, target):
        """Yields after each way of writing the target."""
        for how, devices in ("add", 1), ("create", 2), ("add", 3), ("create", 4):
            self.probe("copy", how, source, target, devices=devices, limit="1M")
            yield self.folder / target

    def assert_same_members(self, actual, expected):
        self.assertEqual(sorted(actual), sorted(expected))
        for key, array in expected.items():
            self.assert_same(actual[key], array)

    def test_npy_is_what_numpy_writes(self):
        arrays = [*self.members().values(), np.ones(1), np.ones((2,) * 8)]
        words = [word for name in self.store(*map(npy, arrays)) for word in (name, f"{name}.out")]
        for how in HOWS:
            self.probe("copy", how, *words, devices=3, limit="1M")
            for i, array in enumerate(arrays):
                self.assertTrue((self.folder / f"in {i}.out").read_bytes() == npy(array))

    def test_npz(self):
        members = self.members()
        contents = set()
        for path in self.copies(*self.store(npz(**members)), "out.npz"):
            with np.load(path) as written:  # which checks each CRC
                self.assertEqual(list(written), list(members))
                self.assert_same_members(written, members)
            contents.add(path.read_bytes())
        self.assertEqual(len(contents), 1)
        self.assert_holds(self.read("load", "out.npz")[0], members)

    def test_npz_without_names_or_members(self):
        array = np.arange(3)
        sole, none = self.store(npy(array), npz())
        self.probe("copy", "add", sole, "sole.npz", none, "none.npz")
        with np.load(self.folder / "sole.npz") as one, np.load(self.folder / "none.npz") as zero:
            self.assert_same_members(one, {"arr_0": array})
            self.assert_same_members(zero, {})

    def test_safetensors(self):
        reference = self.need("safetensors.numpy")
        members = self.members()
        for path in self.copies(*self.store(npz(**members)), "out.safetensors"):
            self.assert_same_members(reference.load_file(path), members)

    def test_safetensors_metadata(self):
        reference = self.need("safetensors")
        metadata = {"step": "12", "naïve\n": '"quoted"', "": ""}
        (source,) = self.store(safetensors_with_header({"__metadata__": metadata}))
        self.probe("copy", "add", source, "out.safetensors")
        with reference.safe_open(self.folder / "out.safetensors", "np") as written:
            self.assertEqual(written.metadata(), metadata)

    def test_safetensors_puts_wide_types_first(self):
        small, wide = np.arange(3, dtype="i1"), np.ones((1, 2))
        self.probe("copy", "add", *self.store(npz(small=small, wide=wide)), "out.safetensors")
        content = (self.folder / "out.safetensors").read_bytes()
        start = 8 + int.from_bytes(content[:8], "little")
        expected = {"small": tensor("I8", [3], 16, 19), "wide": tensor("F64", [1, 2], 0, 16)}
        self.assertEqual(json.loads(content[8:start]), expected)
        self.assertEqual((start % 128, content[start:]), (0, wide.tobytes() + small.tobytes()))


class Targets(IoTest):
    def setUp(self):
        super().setUp()
        self.array = self.rng.random((300, 1000))
        (self.source,) = self.store(npy(self.array))
        self.out = self.folder / "out.npy"

    def copy(self, target, how="add", **options):
        return self.probe("copy", how, self.source, target, **options)

    def assert_fails_harmlessly(self, cause, hows=HOWS, status=1, **options):
        for name in OUTPUTS:
            (self.folder / name).write_bytes(OLD)
        for name in OUTPUTS:
            for how in hows:
                self.assertRegex(self.copy(name, how, status=status, **options).stderr, cause)
                self.assertEqual((self.folder / name).read_bytes(), OLD)
        self.assertEqual(sorted(os.listdir(self.folder)), [self.source, *OUTPUTS])

    def test_may_name_an_input(self):
        for how in HOWS:
            self.store(npy(np.asfortranarray(self.array)))
            self.copy(self.source, how, devices=2, limit="1M")
            self.assertTrue((self.folder / self.source).read_bytes() == npy(self.array))
        self.assertEqual(os.listdir(self.folder), [self.source])

    def test_awkward_paths(self):
        target = self.folder / "x=1 größe: 数据" / ("ü" * 127)
        target.parent.mkdir()
        self.copy(target)
        self.assert_same(np.load(target), self.array)

    def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode(self):
        self.copy("out.npy", umask=0o027)
        self.assertEqual(stat.S_IMODE(self.out.stat().st_mode), 0o640)
        self.out.chmod(0o604)
        self.copy("out.npy", umask=0o027)
        self.assertEqual(stat.S_IMODE(self.out.stat().st_mode), 0o604)

    def test_links_are_followed(self):
        (self.folder / "sub").mkdir()
        (self.folder / "sub/second").symlink_to("../out.npy")
        (self.folder / "first").symlink_to("sub/second")
        for _ in "the link dangles", "it does not":
            self.copy("first")
            self.assertTrue((self.folder / "first").is_symlink())
            self.assert_same(np.load(self.out), self.array)
            self.out.write_bytes(OLD)

    def test_a_fifo_gets_what_a_file_would(self):
        (self.folder / "two").write_bytes(npz(small=np.arange(3, dtype="i1"), wide=self.array))
        for name in OUTPUTS:
            source = self.source if name == "out.npy" else "two"
            self.probe("copy", "add", source, f"file {name}")
            os.mkfifo(self.folder / name)
            for how in HOWS:
                with ThreadPoolExecutor() as pool:
                    received = pool.submit((self.folder / name).read_bytes)
                    self.probe("copy", how, source, name, devices=2)
                self.assertTrue(received.result() == (self.folder / f"file {name}").read_bytes())
                self.assertTrue((self.folder / name).is_fifo())
        self.assertIsNone(zipfile.ZipFile(self.folder / "file out.npz").testzip())

    def test_rows_in_order_need_no_temporary_copy(self):
        self.array = np.zeros((3000, 1000))
        self.store(npy(self.array))
        piped = self.copy("/dev/stdout", env={"TMPDIR": str(self.folder / "gone")}).stdout
        self.assert_same(np.load(io.BytesIO(piped)), self.array)

    def test_stdout_is_written_in_place_even_if_it_is_a_file(self):
        for how in HOWS:
            with tempfile.TemporaryFile(buffering=0, dir=self.folder) as stream:
                stream.write(OLD)
                self.copy("/dev/stdout", how, stdout=stream)
                stream.seek(0)
                self.assertTrue(stream.read() == OLD + npy(self.array))

    def test_bad_paths(self):
        (self.folder / "loop").symlink_to("loop")
        (self.folder / "folder.npy").mkdir()
        for path, cause in [
            ("gone/out.npy", "No such file"),
            ("gone/", "No such file"),
            ("", "No such file"),
            ("folder.npy", "Is a directory"),
            (f"{self.source}/out.npy", "Not a directory"),
            ("loop", "symbolic links"),
            ("x" * 300, "too long"),
        ]:
            self.assertRegex(self.copy(path, status=1).stderr.decode(), f"IO: {path}: .*{cause}")

    def test_a_full_or_closed_stdout_is_a_failure_and_no_signal(self):
        reading, writing = os.pipe()
        os.close(reading)
        with open("/dev/full", "wb") as full, open(writing, "wb") as closed:
            for stream, cause in (full, b"No space"), (closed, b"Broken pipe"):
                for how in HOWS:
                    done = self.copy("/dev/stdout", how, stdout=stream, status=1)
                    self.assertIn(cause, done.stderr)

    def test_a_full_disk(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, 10**7))

        self.store(npy(np.zeros((1300, 1000))))
        self.assert_fails_harmlessly(b"IO: out.*too large", preexec_fn=limit_file_size)

    def test_a_damaged_input(self):
        content = bytearray(npz(a=self.array.astype(">f8")))
        content[-5000] ^= 1
        self.store(content)
        self.assert_fails_harmlessly(b"FORMAT: in 0.*CRC", devices=2, limit="1M")

    def test_a_kill(self):
        try:
            os.close(os.open(self.folder, os.O_TMPFILE | os.O_WRONLY))
        except (AttributeError, OSError):
            self.skipTest("this file system has no nameless files, so a kill leaves one behind")
        self.assert_fails_harmlessly(b"^$", ["kill"], -signal.SIGKILL)


if __name__ == "__main__":
    main()
