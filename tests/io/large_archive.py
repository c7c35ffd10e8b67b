"""An .npz whose sizes and offsets need more than 32 bits."""

import zipfile

import numpy as np
from fixtures import safetensors_with_header, tensor
from io_support import IoTest, main

ROWS, COLUMNS = 4200, 2**20


class LargeArchive(IoTest):
    def test_numpy_and_dim0_read_it_back(self):
        size, last = ROWS * COLUMNS, np.arange(5, dtype="<i2")
        header = {
            "large": tensor("U8", [ROWS, COLUMNS], 0, size),
            "last": tensor("I16", [5], size, size + last.nbytes),
        }
        with open(self.folder / "in", "wb") as source:
            source.write(safetensors_with_header(header))
            source.seek(size - 3, 1)  # a hole
            source.write(b"end" + last.tobytes())
        self.probe("copy", "create", "in", "out.npz", devices=2, limit="64M")

        with np.load(self.folder / "out.npz") as written:
            self.assert_same(written["last"], last)
        with (
            zipfile.ZipFile(self.folder / "out.npz") as written,
            written.open("large.npy") as large,
        ):
            np.lib.format.read_magic(large)
            self.assertEqual(np.lib.format.read_array_header_1_0(large)[0], (ROWS, COLUMNS))
            for _ in range(ROWS):
                row = large.read(COLUMNS)  # the last checks the CRC
            self.assertEqual((row[-4:], large.read()), (b"\0end", b""))

        (file,) = self.read("drain", "out.npz", devices=2)
        self.assertEqual([member.message for member in file.members.values()], ["", ""])
        self.assertGreater(file.bytes_read, size)


if __name__ == "__main__":
    main()
