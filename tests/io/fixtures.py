"""The bytes of sample files. Run with a folder's name, it writes the fuzz target's seeds there."""

import gzip
import io
import json
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np

TYPES = ["b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]
IDX_CODES = {"u1": 0x08, "i1": 0x09, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D, "f8": 0x0E}


def random_array(rng, code, shape):
    """Any bits, so NaNs and subnormals too."""
    if code == "b1":
        return np.asarray(rng.random(shape) < 0.5)
    count = int(np.prod(shape))
    return np.frombuffer(rng.bytes(np.dtype(code).itemsize * count), code, count).reshape(shape)


def big_endian(array):
    return array.byteswap().view(array.dtype.newbyteorder(">"))


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(array), version=version)
    return stream.getvalue()


def npy_with_header(text, data=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text.encode() + data


def npz(save=np.savez, **arrays):
    stream = io.BytesIO()
    save(stream, **arrays)
    return stream.getvalue()


def archive(entries, method=zipfile.ZIP_STORED):
    """From pairs of a name and bytes."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as written:
        for name, content in entries:
            written.writestr(name, content)
    return stream.getvalue()


def safetensors_with_header(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def tensor(dtype, shape, first, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [first, end]}


def idx(array):
    code = IDX_CODES[array.dtype.str[1:]]
    header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    return header + big_endian(array).tobytes()


def cifar(images, labels):
    return np.column_stack([labels, images.reshape(len(labels), -1)]).astype("u1").tobytes()


def seeds():
    rng = np.random.default_rng(1)
    cube = random_array(rng, "f2", (3, 2, 4))
    members = {"a": cube, "b/c": np.asfortranarray(cube.astype(">f8")), "d": np.array(True)}
    tensors = {
        "__metadata__": {"k": "v\N{DEGREE SIGN}"},
        "a": tensor("BF16", [2, 3], 8, 20),
        "b": tensor("I64", [], 0, 8),
        "c": tensor("F8_E4M3", [0], 20, 20),
    }
    digits = idx(random_array(rng, "u1", (3, 2, 2)))
    return {
        "version1.npy": npy(cube),
        "version2.npy": npy(members["b/c"], (2, 0)),
        "version3.npy": npy(np.zeros((0, 3), "b1"), (3, 0)),
        "stored.npz": npz(**members),
        "deflated.npz": npz(np.savez_compressed, **members),
        "plain.zip": archive([("x.npy", npy(cube)), ("notes", b"")], zipfile.ZIP_DEFLATED),
        "model.safetensors": safetensors_with_header(tensors, rng.bytes(20)),
        "digits.idx": digits,
        "floats.idx": idx(random_array(rng, "f8", (4,))),
        "digits.idx.gz": gzip.compress(digits[:9]) + gzip.compress(digits[9:]),
        "batch.bin": cifar(random_array(rng, "u1", (2, 3, 32, 32)), [3, 9]),
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in seeds().items():
        (folder / name).write_bytes(content)
