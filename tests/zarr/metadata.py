"""Stores made by hand."""

import json


def v2_metadata(**changes):
    plain = {"zarr_format": 2, "shape": [4], "chunks": [4], "dtype": "<i4", "order": "C"}
    return {**plain, "compressor": None, "filters": None, "fill_value": 0, **changes}


def named(name, **configuration):
    return {"name": name, "configuration": configuration}


LITTLE = named("bytes", endian="little")


def sharding(chunk_shape, codecs=(LITTLE,), index_codecs=(LITTLE,), **more):
    more.update(codecs=list(codecs), index_codecs=list(index_codecs))
    return named("sharding_indexed", chunk_shape=chunk_shape, **more)


def v3_metadata(chunks=(4,), **changes):
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [4],
        "data_type": "int32",
        "chunk_grid": named("regular", chunk_shape=list(chunks)),
        "chunk_key_encoding": {"name": "default"},
        "fill_value": 0,
        "codecs": [LITTLE],
        **changes,
    }


def write_files(folder, files):
    """A dict is written as JSON."""
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(contents).encode() if isinstance(contents, dict) else contents
        (folder / name).write_bytes(text)
