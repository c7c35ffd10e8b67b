"""How the command names files and members, and that each format goes in and out. The formats
themselves are tested with libdim0-io."""

import gzip
import io
import json
import os
import struct
import subprocess

import numpy as np
from support import DIM0, OPTIMISED, ProgramTest, main, npy_bytes, safetensors_bytes


class Files(ProgramTest):
    environment = {"DIM0_DEVICES": "0,0"}

    def setUp(self):
        super().setUp()
        self.a, self.b = self.rng.random((2, 7, 5))

    def write(self, name, content):
        (self.folder / name).write_bytes(content)

    def write_npz(self, name, **members):
        with open(self.folder / name, "wb") as file:
            np.savez(file, **members)

    def assert_reads(self, word, expected):
        self.succeed(DIM0, "map", "-a", f"a={word}", "-o", "read.npy")
        self.assert_same(self.load("read.npy"), -expected)

    def negate_to(self, *words):
        self.succeed(DIM0, "map", "-a", *self.save(a=self.a), "-o", *words)


class Inputs(Files):
    def test_formats_are_known_by_content(self):
        self.write_npz("archive.npy", a=self.a, b=self.b)
        self.assert_reads("archive.npy:b", self.b)
        self.write("tensors", safetensors_bytes({"w": ("F64", (7, 5), self.a.tobytes())}))
        self.assert_reads("tensors", self.a)
        idx = struct.pack(">4B2I", 0, 0, 0x0E, 2, 7, 5) + self.b.astype(">f8").tobytes()
        self.write("idx.npz", gzip.compress(idx))
        self.assert_reads("idx.npz", self.b)

    def test_a_cifar_batch_has_images_and_labels(self):
        records = self.rng.integers(0, 256, (4, 3073), dtype=np.uint8)
        records[:, 0] = [3, 0, 9, 1]
        self.write("batch", records.tobytes())
        words = ["x=batch:images", "y=batch:labels", "--split", "y"]
        total = self.succeed(DIM0, "reduce", "sum", "x * y", *words)
        self.assertEqual(int(total), (records[:, 1:].astype(int) * records[:, :1]).sum())

    def test_a_zarr_group(self):
        group = self.zarr3().open_group(self.folder / "g:1", mode="w")
        group.create_array("a", data=self.a)
        group.create_array("sub/b:c", data=self.b, chunks=(3, 2))
        self.assert_reads("g:1:sub/b:c", self.b)
        self.assert_reads("g:1/:a", self.a)
        self.assert_reads("g:1/a", self.a)
        self.refuse(DIM0, "reduce", "sum", "a", "a=g:1", naming=['"a"', '"sub/b:c"'])

    def test_a_missing_or_wrong_key_gets_a_list(self):
        self.write_npz("d.npz", first=self.a, second=self.b)
        listed = ["d.npz", '"first"', '"second"']
        self.refuse(DIM0, "reduce", "sum", "x", "x=d.npz", naming=[*listed, "x=FILE:KEY"])
        self.refuse(DIM0, "reduce", "sum", "x", "x=d.npz:third", naming=[*listed, '"third"'])

    def test_the_longest_path_that_exists_wins(self):
        self.write_npz("é =d", **{"k:1": self.a, "k": self.a})
        self.assert_reads("é =d:k:1", self.a)
        self.write_npz("é =d:k", **{"1": self.b, "2": self.a})
        self.assert_reads("é =d:k:1", self.b)
        self.write("é =d:k:1", npy_bytes(self.a + 1))
        self.assert_reads("é =d:k:1", self.a + 1)

    def test_two_members_from_one_pipe(self):
        archive = io.BytesIO()
        np.savez(archive, a=self.a, b=self.b)
        words = [DIM0, "reduce", "sum", "fabs(a-b)", "a=/dev/stdin:a", "b=/dev/stdin:b"]
        out, _ = self.finish(self.start(*words, stdin=subprocess.PIPE), feed=archive.getvalue())
        self.assertAlmostEqual(float(out), abs(self.a - self.b).sum(), delta=1e-12)

    def test_bad_files_are_refused_before_a_driver_is_needed(self):
        self.write("t.csv", b"1,2\n3,4\n")
        self.write("cut.npy", npy_bytes(self.a)[:-1])
        env = {"OCL_ICD_VENDORS": str(self.folder)}
        for name, cause in ("t.csv", "CSV"), ("cut.npy", "truncated"), ("no:k", "No such file"):
            with self.subTest(name):
                self.refuse(DIM0, "reduce", "sum", "a", f"a={name}", env=env, naming=[name, cause])


class Outputs(Files):
    def test_npz(self):
        self.negate_to("out.npz:x:y/z")
        self.assert_same(self.load("out.npz")["x:y/z"], -self.a)
        self.succeed(DIM0, "reduce", "max", "a", "a=a.npy", "-o", "max.npz:m", "--sync")
        self.assert_same(self.load("max.npz")["m"], self.a.max())

    def test_safetensors(self):
        reader = self.module("safetensors.numpy")
        self.negate_to("out.safetensors:fc.weight")
        self.assert_same(reader.load_file(self.folder / "out.safetensors")["fc.weight"], -self.a)

    def test_zarr(self):
        zarr = self.zarr3()
        for words, version, compressors in [
            ([], 3, 1),
            (["--format", "zarr2"], 2, 1),
            (["--compression=none", "--sync"], 3, 0),
        ]:
            with self.subTest(words):
                self.negate_to("out.zarr", "--chunk-rows", "3", *words)
                stored = zarr.open_array(self.folder / "out.zarr", mode="r")
                self.assert_same(stored[...], -self.a)
                self.assertEqual(stored.chunks, (3, 5))
                self.assertEqual(stored.metadata.zarr_format, version)
                self.assertEqual(len(stored.compressors), compressors)
        self.negate_to("group.zarr:x")
        self.assert_same(zarr.open_group(self.folder / "group.zarr", mode="r")["x"][...], -self.a)

    def test_a_place_in_zarr_needs_no_ending(self):
        zarr = self.zarr3()
        zarr.save(self.folder / "plain", self.b)
        self.negate_to("plain")
        self.assert_same(zarr.load(self.folder / "plain"), -self.a)
        for version in 2, 3:
            path = self.folder / f"{version}.zarr"
            zarr.save_group(path, x=self.b, y=self.b, zarr_format=version)
            self.negate_to(f"{path}/x/")
            self.negate_to(f"{path}/new")
            for key, expected in ("x", -self.a), ("y", self.b), ("new", -self.a):
                self.assert_same(zarr.open_group(path, mode="r")[key][...], expected)

    def test_the_format_option_overrides_the_extension(self):
        for name in "npy", "npz", "safetensors", "zarr2", "zarr3":
            self.negate_to(f"{name}.npz", "--format", name)
            listing = json.loads(self.succeed(DIM0, "info", f"{name}.npz", "--json"))
            self.assertEqual(listing["format"], name)

    def test_a_compression_that_the_format_lacks_is_refused(self):
        words = [DIM0, "map", "-a", *self.save(a=self.a), "-o", "out.npy", "--compression=zstd"]
        self.refuse(*words, naming=["out.npy", "zstd"])

    def test_other_colons_belong_to_the_path(self):
        (self.folder / "runs.npz:old").mkdir()
        self.write("run", b"kept")
        self.write("there.npz:k", b"replaced")
        for name in "run:2", "a.npy:2", "runs.npz:old/-x=1 größe 数据", "there.npz:k", "ü" * 127:
            with self.subTest(name):
                self.negate_to(name)
                self.assert_same(self.load(name), -self.a)
        self.assertEqual((self.folder / "run").read_bytes(), b"kept")
        self.negate_to("runs.npz:old/new.npz:k.npz:2")
        self.assert_same(self.load("runs.npz:old/new.npz")["k.npz:2"], -self.a)

    def test_a_key_does_not_cost_the_other_members(self):
        self.write_npz("d.npz", x=self.a)
        self.succeed(DIM0, "map", "-a", "a=d.npz:x", "-o", "d.npz:x")
        self.refuse(DIM0, "map", "-a", "a=d.npz:x", "-o", "d.npz:y", naming=['"x" would be lost'])
        self.assert_same(self.load("d.npz")["x"], -self.a)

    def test_an_input_does_not_lose_its_unread_members(self):
        self.write_npz("d.npz", x=self.a, y=self.b)
        self.refuse(DIM0, "map", "-a", "a=d.npz:x", "-o", "./d.npz", naming=['"y" would be lost'])
        self.succeed(DIM0, "map", "a - b", "a=d.npz:x", "b=d.npz:y", "-o", "d.npz")
        self.assert_same(self.load("d.npz")["arr_0"], self.a - self.b)

    def test_a_rewritten_input_keeps_its_key_and_metadata(self):
        self.write_npz("one.npz", x=self.a)
        self.succeed(DIM0, "map", "-a", "a=one.npz", "-o", "one.npz")
        self.assert_same(self.load("one.npz")["x"], -self.a)

        members = {"w": ("F64", (7, 5), self.a.tobytes())}
        for output in "one.safetensors", "one.safetensors:w":
            self.write("one.safetensors", safetensors_bytes(members, {"epoch": "3"}))
            self.succeed(DIM0, "map", "-a", "a=one.safetensors", "-o", output)
            content = (self.folder / "one.safetensors").read_bytes()
            end = 8 + int.from_bytes(content[:8], "little")
            header = json.loads(content[8:end])
            self.assertEqual(header.pop("__metadata__"), {"epoch": "3"})
            self.assertEqual(list(header), ["w"])
            self.assertEqual(content[end:], (-self.a).tobytes())

    def test_a_key_replaces_one_array_of_a_group(self):
        zarr = self.zarr3()
        for version in 2, 3:
            name = f"{version}.zarr"
            self.negate_to(f"{name}:in/x", f"--format=zarr{version}")
            zarr.open_group(self.folder / name)["y"] = self.b
            words = [DIM0, "map", "-a", f"a={name}:in/x", "-o"]
            self.succeed(*words, f"{name}:in/x")
            self.refuse(*words, f"{name}:z", naming=["would be lost", "FILE/KEY"])
            group = zarr.open_group(self.folder / name, mode="r")
            self.assert_same(group["in/x"][...], self.a)
            self.assert_same(group["y"][...], self.b)


class Memory(Files):
    environment = {**Files.environment, **OPTIMISED}

    def test_does_not_grow_with_the_file(self):
        env = {"ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":quarantine_size_mb=0"}
        for words in ["reduce", "sum", "a"], ["map", "-a", "-o", "out.npy"]:
            peaks = []
            for rows in 10, 6_000, 30_000:  # the first compiles
                self.save_zeros("zeros.npy", (rows, 1000))
                peaks.append(self.measure(DIM0, *words, "a=zeros.npy", env=env)[2])
            with self.subTest(words[0]):
                self.assertLess(peaks[2] - peaks[1], 48e6, "the file has grown by 192 MB")


if __name__ == "__main__":
    main()
