"""What the tests of examples/train share."""

import gzip
import json
import re
import struct

import numpy as np
from support import BUILD, ProgramTest, main, skip_all

TRAIN = BUILD / "examples/train"
EPOCH_LINE = (
    r"epoch: (\d+), train_loss: (\d+\.\d{3}), valid_loss: (\d+\.\d{3}), accuracy: (\d\.\d{3})"
)
IDX_NAMES = [
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
]


def idx_bytes(array):
    header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def cifar_bytes(images, labels):
    return np.column_stack([labels, images.reshape(len(images), -1)]).astype(np.uint8).tobytes()


def read_tensors(path):
    """The model's float32 tensors in a checkpoint."""
    content = path.read_bytes()
    [length] = struct.unpack_from("<Q", content)
    header, data = json.loads(content[8 : 8 + length]), content[8 + length :]
    return {
        name: np.frombuffer(data[slice(*member["data_offsets"])], "<f4").reshape(member["shape"])
        for name, member in header.items()
        if not name.startswith("optimizer.") and member.get("dtype") == "F32"
    }


def figures(line):
    """The epoch, the two losses and the accuracy."""
    return [float(figure) for figure in re.fullmatch(EPOCH_LINE, line).groups()]


class TrainTest(ProgramTest):
    WORDS = [TRAIN, "--model=convnet", "--data=data"]

    def write_idx(self, training=5, validation=2, zipped=False):
        """Returns the arrays, in the order of IDX_NAMES."""
        arrays = []
        for count in training, validation:
            arrays += [
                self.rng.integers(256, size=(count, 28, 28)),
                self.rng.integers(10, size=count),
            ]
        (self.folder / "data").mkdir(exist_ok=True)
        for name, array in zip(IDX_NAMES, arrays, strict=True):
            if zipped:
                (self.folder / f"data/{name}.gz").write_bytes(gzip.compress(idx_bytes(array)))
            else:
                (self.folder / "data" / name).write_bytes(idx_bytes(array))
        return arrays

    def train(self, *words, **options):
        """Returns the lines of stdout."""
        return self.succeed(*self.WORDS, *words, **options).splitlines()

    def content(self, name):
        return (self.folder / name).read_bytes()

    def assert_same_file(self, name, expected_name):
        self.assertTrue(self.content(name) == self.content(expected_name), f"{name} differs")


def train_main():
    if not TRAIN.exists():
        skip_all("configure left out libdim0-nn")
    main(needs_io=False)
