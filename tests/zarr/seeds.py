"""Writes first inputs for the fuzz targets: seeds.py FOLDER fills metadata/ and chunk/ there."""

import gzip
import json
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
from metadata import LITTLE, named, sharding, v2_metadata, v3_metadata, write_files

try:
    import numcodecs
except ImportError:
    numcodecs = None

VALUES = (np.arange(240, dtype="<i4") % 7).tobytes()


def shard(chunks, at_start=False):
    offset, entries = 16 * (len(chunks) + 1) if at_start else 0, b""
    for chunk in chunks:
        entries += struct.pack("<2Q", offset, len(chunk))
        offset += len(chunk)
    entries += b"\xff" * 16
    return entries + b"".join(chunks) if at_start else b"".join(chunks) + entries


def stores():
    encoders = [("zlib", zlib.compress), ("gzip", gzip.compress)]
    if numcodecs:
        encoders += [("zstd", numcodecs.Zstd().encode)]
        for cname, shuffle in [("lz4", 1), ("zstd", 2), ("blosclz", 0), ("zlib", 1)]:
            encoders += [("blosc", numcodecs.Blosc(cname, shuffle=shuffle).encode)]
    cube = {"shape": [5, 6, 7], "chunks": [5, 6, 8]}
    for name, encode in encoders:
        data = encode(VALUES)
        yield v2_metadata(**cube, order="F", dtype=">f4", compressor={"id": name}), data
        yield v3_metadata(**cube, codecs=[LITTLE, name, "zlib"]), zlib.compress(data)
        yield (
            v3_metadata([720], shape=[700], codecs=[sharding([240], [LITTLE, name])]),
            shard([data] * 2),
        )
    transpose = named("transpose", order=[2, 0, 1])
    for dtype, fill in [("float16", "0x7e00"), ("bfloat16", "NaN"), ("uint16", 65535)]:
        codecs = [transpose, named("bytes", endian="big")]
        yield v3_metadata(**cube, data_type=dtype, fill_value=fill, codecs=codecs), VALUES[:480]
    inner = sharding([1, 2], index_location="start")
    nested = shard([shard([VALUES[:8]] * 3, at_start=True)] * 2)
    for outer, data in [([], nested), (["gzip"], gzip.compress(nested))]:
        yield v3_metadata([6, 4], shape=[5, 3], codecs=[sharding([2, 4], [inner]), *outer]), data
    checked = [sharding([4], [LITTLE, "crc32c"], [LITTLE, "crc32c"])]
    yield v3_metadata(codecs=checked, attributes={"a": [float("nan"), 0.1, 2**64]}), bytes(40)
    yield v2_metadata(shape=[], chunks=[], dtype="<u8", fill_value=2**64 - 1), bytes(8)


def write_seeds(folder):
    for number, (metadata, chunk) in enumerate(stores()):
        text = json.dumps(metadata, separators=(",", ":")).encode()
        write_files(folder, {f"metadata/{number}": text, f"chunk/{number}": text + b"\0" + chunk})


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
