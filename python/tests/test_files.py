"""Files, against NumPy's own."""

import json

import numpy as np
import pytest
from support import assert_same, normal

import dim0

X = normal(10, 3)


def test_numpy_reads_what_dim0_saves(tmp_path):
    dim0.save(tmp_path / "x.npy", dim0.array(X))
    dim0.save(tmp_path / "both.npz", {"x": dim0.array(X), "n": [1, 2]})
    assert np.load(tmp_path / "x.npy").tobytes() == X.tobytes()
    with np.load(tmp_path / "both.npz") as both:
        assert both["x"].tobytes() == X.tobytes() and both["n"].tolist() == [1, 2]


def test_a_file_lists_describes_and_reads_its_members(tmp_path):
    np.savez(tmp_path / "both.npz", x=X.astype(">f4"), half=X.astype("f2"))
    file = dim0.File(tmp_path / "both.npz")
    assert (file.format, sorted(file)) == ("npz", ["half", "x"])
    member = file.describe("half")
    assert (member.dtype, member.shape, member.stored_type) == (np.float32, (10, 3), "float16")
    assert file.read("x", np.s_[7:]).tolist() == X[7:].tolist()
    loaded = dict(file)
    del file
    assert_same(loaded["x"], X)
    assert_same(dim0.load(tmp_path / "both.npz", "x", stream=True), X)


def test_what_a_kernel_writes_passes_to_zarr(tmp_path):
    path, written = tmp_path / "x.zarr", []
    options = {"chunk_rows": 4, "compression": "none", "metadata": {"unit": "m"}}
    with dim0.Writer(path, progress=written.append, **options) as writer:
        dim0.map("2 * x", x=X, out=writer.create(X.shape, "f4"))
    assert sum(written) == 10 and dim0.File(path).metadata == {"unit": "m"}
    assert json.loads((path / "zarr.json").read_text())["shape"] == [10, 3]
    assert np.fromfile(path / "c/2/0", "f4")[:6].tolist() == (2 * X[8:]).ravel().tolist()


def test_an_exception_leaves_the_old_file_and_nothing_else(tmp_path, runtime):
    path = tmp_path / "x.npy"
    np.save(path, X)
    with pytest.raises(KeyError), dim0.Writer(path) as writer:
        writer.add(np.zeros(3))
        raise KeyError
    with pytest.raises(ZeroDivisionError):
        dim0.save(path, np.zeros(3), progress=lambda rows: rows / 0)
    dim0.Writer(path).add(np.zeros(3))
    with pytest.raises(dim0.StateError, match="closed"), dim0.Writer(path) as writer:
        writer.add(np.zeros(3))
        runtime.close()
    assert list(tmp_path.iterdir()) == [path] and np.load(path).tolist() == X.tolist()


def test_an_array_may_die_in_a_progress_callback(tmp_path, runtime):
    doomed = [dim0.asarray(np.zeros(3))]
    dim0.save(tmp_path / "x.npy", X, progress=lambda rows: doomed.clear())
    runtime.close()
    assert not doomed


def test_bad_files_are_named(tmp_path):
    with pytest.raises(OSError, match="absent.npy"):
        dim0.load(tmp_path / "absent.npy")
    (tmp_path / "text").write_text("no array at all")
    with pytest.raises(dim0.FormatError, match="text"):
        dim0.load(tmp_path / "text")
    with pytest.raises(dim0.FileError, match="absent"):
        dim0.save(tmp_path / "absent" / "x.npy", X)


def test_arrays_outlast_a_closed_file(tmp_path):
    np.savez(tmp_path / "x.npz", x=X)
    with dim0.File(tmp_path / "x.npz") as file:
        x = file["x"]
    assert_same(x, X)
    with pytest.raises(dim0.StateError, match="the file is closed"):
        file.keys()
