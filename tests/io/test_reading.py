"""Reading every format, against NumPy and safetensors."""

import gzip
import io
import os
import zipfile
from unittest import mock

import numpy as np
from fixtures import (
    IDX_CODES,
    TYPES,
    archive,
    big_endian,
    cifar,
    idx,
    npy,
    npy_with_header,
    npz,
    random_array,
    safetensors_with_header,
    seeds,
    tensor,
)
from io_support import IoTest, main

SHAPES = [(), (1,), (7,), (0,), (0, 3), (3, 0), (1, 5), (70, 37), (3, 1, 4, 2, 5), (2,) * 8]
DIRECT = ["whole", "windows=2", "backwards=3"]


def layouts(array):
    return [stored.copy(order) for stored in (array, big_endian(array)) for order in "CF"]


class Npy(IoTest):
    def test_every_type_shape_and_layout(self):
        arrays = [random_array(self.rng, code, shape) for code in TYPES for shape in SHAPES]
        cases = [(npy(stored), array) for array in arrays for stored in layouts(array)]
        self.check(cases, *DIRECT, "load", "stream", "shared", devices=3)

    def test_every_float16(self):
        halves = np.arange(65536, dtype="u2").view("f2").reshape(128, 512)
        for file in self.read("whole", *self.store(*map(npy, layouts(halves)))):
            member, numbers = file.members[""], ~np.isnan(halves)
            self.assertEqual((member.type, member.stored_type), ("float32", "float16"))
            self.assert_same(member.values[numbers], halves[numbers].astype("f4"))
            self.assertTrue(np.isnan(member.values[~numbers]).all())

    def test_any_byte_but_zero_is_true(self):
        odd = np.array([0, 1, 2, 255], "u1")
        self.check([(npy(odd.view("b1")), odd != 0)], "whole", "load")

    def test_a_vast_number_of_empty_rows(self):
        arrays = [np.zeros((10**15, 0), "u1"), np.zeros((0, 10**15), "u1")]
        self.check([(npy(array), array) for array in arrays], "whole", "load", "stream", "shared")

    def test_versions(self):
        array = random_array(self.rng, "f4", (5, 3))
        self.check([(npy(array, (major, 0)), array) for major in (1, 2, 3)], "whole")

    def test_headers_of_other_writers(self):
        data = np.arange(6, dtype="<i4").tobytes()
        files = [
            npy_with_header(text, data)
            for text in [
                "{'shape':(2,3),'fortran_order':True,'descr':'<i4'}",
                '{ "descr" : "<i4" , "fortran_order" : False , "shape" : ( 6 , ) , }  \n',
                "{'descr': '<i4', 'fortran_order': False, 'shape': (3L, 2L), }\n",
                "{'descr': 'i4', 'fortran_order': False, 'shape': (1,6,)}" + " " * 9001,
            ]
        ]
        self.check([(file, np.load(io.BytesIO(file))) for file in files], "whole", "load")

    def test_fortran_order_over_many_tiles(self):
        shapes = [(300001, 3), (3, 300001), (901, 1003), (53, 41, 29, 17), (1, 700, 1, 900)]
        shapes += [(2, 250001, 2), (5, 7, 3, 11, 2, 13, 4, 9)]
        arrays = [random_array(self.rng, "i2", shape) for shape in shapes]
        arrays.append(self.rng.random((1100, 800)).astype(">f2"))
        cases = [(npy(np.asfortranarray(array)), array) for array in arrays]
        self.check(cases, "whole", "backwards=600")
        self.check(cases[1:], "windows=1")

    def test_description(self):
        (file,) = self.read("whole", *self.store(npy(np.zeros((2, 3), ">i2", "F"))))
        self.assertEqual((file.format, file.members[""].layout), ("npy", "order F, big-endian"))


class Npz(IoTest):
    def members(self):
        members = {code: random_array(self.rng, code, (9, 4)) for code in TYPES}
        members["größe/数据 1.npy"] = np.asfortranarray(np.arange(24, dtype=">f2").reshape(4, 3, 2))
        return {**members, "scalar": np.array(2.5), "empty": np.zeros((0, 2))}

    def test_stored_and_deflated(self):
        members = self.members()
        cases = [(npz(save, **members), members) for save in (np.savez, np.savez_compressed)]
        files = self.check(cases + [(npz(), {})], *DIRECT, "load", "stream", devices=2)
        self.assertEqual(files[1].format, "npz")
        self.assertEqual(list(files[1].members), list(members))
        self.assertEqual(files[1].members["f4"].layout, "order C, deflated")

    def test_zip64_directory(self):
        members = self.members()
        with mock.patch.multiple(zipfile, ZIP64_LIMIT=10, ZIP_FILECOUNT_LIMIT=2):
            content = npz(np.savez_compressed, **members)
        self.assertIn(b"PK\6\6", content)
        self.check([(content, members)], "whole")

    def test_other_entries_are_not_members(self):
        array = np.arange(3)
        content = archive([("notes.txt", b"hello"), ("folder/", b""), ("a.npy", npy(array))])
        self.check([(content, {"a": array})], "whole")


class Safetensors(IoTest):
    def test_files_of_the_reference_writer(self):
        reference = self.need("safetensors.numpy")
        members = {code: random_array(self.rng, code, (9, 4)) for code in TYPES}
        members.update(half=np.arange(5, dtype="f2"), empty=np.zeros((0, 2)), größe=np.array(2.5))
        metadata = {"step": "12", "naïve\n": '"quoted"', "": ""}
        cases = [(reference.save({}), {}), (reference.save(members, metadata), members)]
        files = self.check(cases, *DIRECT, "load", "stream", devices=2)
        self.assertEqual((files[1].format, files[1].metadata), ("safetensors", metadata))

    def test_every_bfloat16_and_misaligned_tensors(self):
        bits, wide = np.arange(65536, dtype="<u2"), self.rng.random(3)
        header = {
            "wide": tensor("F64", [3], 131073, 131097),
            "bits": tensor("BF16", [65536], 1, 131073),
            "byte": tensor("U8", [], 0, 1),
            "__metadata__": None,
        }
        content = safetensors_with_header(header, b"\7" + bits.tobytes() + wide.tobytes())
        expected = {"wide": wide, "bits": (bits.astype("u4") << 16).view("f4"), "byte": np.uint8(7)}
        (file,) = self.check([(content, expected)], "whole", "load")
        self.assertEqual(file.members["bits"].stored_type, "bfloat16")

    def test_lengths_that_look_like_other_formats(self):
        lengths = [0x8B1F, 0x088B1F, 0x080000, 0x0280]
        self.check([(safetensors_with_header(b"{}".ljust(n)), {}) for n in lengths], "whole")


class IdxAndCifar(IoTest):
    def test_idx(self):
        shapes = [(), (0, 4), (11,), (5, 28, 28)]
        arrays = [random_array(self.rng, code, shape) for code in IDX_CODES for shape in shapes]
        cases = [(pack(idx(array)), array) for array in arrays for pack in (bytes, gzip.compress)]
        files = self.check(cases, *DIRECT, "load", devices=2)
        self.assertEqual({file.format for file in files}, {"idx"})

    def test_gzip_in_several_members_and_with_padding(self):
        array = random_array(self.rng, "i2", (50, 30))
        parts = [idx(array)[:3], b"", idx(array)[3:1000], idx(array)[1000:]]
        self.check([(b"".join(map(gzip.compress, parts)) + bytes(9), array)], *DIRECT)

    def test_cifar(self):
        cases = []
        for count, start in (1, []), (300, []), (20, [0, 8, 3]):
            images = random_array(self.rng, "u1", (count, 3, 32, 32)).copy()
            labels = np.arange(count, dtype="u1") % 10
            images[0, 0, 0, : len(start)] = start  # with the label 0, that is MNIST's magic
            cases.append((cifar(images, labels), {"images": images, "labels": labels}))
        files = self.check(cases, *DIRECT, "load", devices=4)
        self.assertEqual({file.format for file in files}, {"cifar10"})


class Streaming(IoTest):
    def large_cases(self):
        array = self.rng.integers(0, 4, (1201, 1000)).astype("f4")
        members = {"c": array, "f": np.asfortranarray(array)}
        return [
            *((npy(stored), array) for stored in layouts(array)[::3]),
            (npz(**members), members),
            (self.deflated(members), members),
            (gzip.compress(idx(array), 1), array),
        ]

    def deflated(self, members):
        entries = [(f"{key}.npy", npy(array)) for key, array in members.items()]
        return archive(entries, zipfile.ZIP_DEFLATED)

    def need_measures(self):
        if not os.path.exists("/proc/self/io"):
            self.skipTest("this system does not count a process's reads")

    def test_one_to_four_devices_with_little_memory(self):
        cases = self.large_cases()
        for devices in 1, 2, 3, 4:
            self.check(cases, "load" if devices % 2 else "stream", devices=devices, limit="1M")

    def test_pipes(self):
        contents = [*seeds().values(), npy(np.asfortranarray(self.rng.random((300, 500))))]
        for i, file in enumerate(self.read("whole", *self.store(*contents))):
            (piped,) = self.read("whole", "/dev/stdin", input=contents[i])
            self.assertEqual((piped.status, piped.format), (None, file.format))
            for key, member in file.members.items():
                if not member.status:
                    self.assert_same(piped.members[key].values, member.values)

    def test_deflated_data_is_not_inflated_over_and_over(self):
        """Each of these would take hundreds of passes if every window began at the start."""
        self.need_measures()
        array = random_array(self.rng, "u1", (3000, 1000))
        for stored, how, passes in [
            (array, "windows=20", 4),
            (array, "backwards=2", 16),
            (np.asfortranarray(array), "windows=20", 16),
        ]:
            (file,) = self.check([(self.deflated({"a": stored}), {"a": array})], how)
            self.assertLess(file.bytes_read, passes * array.nbytes, how)

    def test_fortran_order_is_not_read_value_by_value(self):
        self.need_measures()
        array = random_array(self.rng, "f4", (30, 100000))
        (file,) = self.check([(npy(np.asfortranarray(array)), array)], "windows=1")
        self.assertLess(file.bytes_read, 4 * array.nbytes)
        self.assertLess(file.read_calls, 10000)
        self.assertEqual(os.listdir(self.folder), ["in 0"])

    def test_long_runs_need_no_temporary_file_and_short_ones_say_so(self):
        array = np.zeros((4500, 1000), "f4", "F")
        (name,) = self.store(npy(array))
        nowhere = {"TMPDIR": str(self.folder / "gone")}
        self.assert_holds(self.read("windows=500", name, env=nowhere)[0], array)
        member = self.read("windows=1", name, env=nowhere)[0].members[""]
        self.assertEqual(member.status, "D0_ERR_IO")
        self.assertRegex(member.message, "in 0: .*/gone: No such file.*TMPDIR")

    def test_memory_does_not_grow_with_the_file(self):
        self.need_measures()
        # AddressSanitizer would keep what is freed.
        env = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"}
        for fortran_order in False, True:
            for name, rows in ("small", 2**16), ("large", 10 * 2**16):  # 16 and 160 MiB of holes
                path, shape = self.folder / name, (rows, 32)
                np.lib.format.open_memmap(path, "w+", "f8", shape, fortran_order)
            small, large = self.read("drain", "small", "large", devices=2, env=env)
            self.assertIsNone(large.members[""].status)
            self.assertGreater(large.bytes_read, 160 * 2**20)
            self.assertLess(large.peak_kib - small.peak_kib, 32 * 1024)


if __name__ == "__main__":
    main()
