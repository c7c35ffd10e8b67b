"""Dask's workers, in threads and in processes."""

import os
import signal
import time

import cloudpickle
import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster
from support import HANG_SECONDS, assert_close, normal, regression, regression_gradients

import dim0
from dim0 import nn

X, Y = normal(10, 5, seed=1), normal(10, 2, seed=2)
LOCAL = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "n_workers": 2}


@pytest.fixture(scope="module")
def threads():
    with (
        LocalCluster(processes=False, threads_per_worker=2, **LOCAL) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.register_plugin(dim0.dask.DevicePlugin(["0", "0,0"]))
        yield client


@pytest.fixture(scope="module")
def processes():
    with (
        LocalCluster(threads_per_worker=1, **LOCAL) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.register_plugin(dim0.dask.DevicePlugin(["0", "0,0"]))
        yield client


@pytest.fixture(params=["threads", "processes"])
def client(request):
    chosen = request.getfixturevalue(request.param)
    with chosen.as_current():
        yield chosen


def on_each_worker(client, function):
    futures = [client.submit(function, workers=one, pure=False) for one in client.nthreads()]
    return sorted(client.gather(futures))


def device_counts(client):
    return on_each_worker(client, lambda: len(dim0.current_runtime().devices))


def test_each_worker_has_its_own_entry_of_the_devices(client):
    assert device_counts(client) == [1, 2]


def test_by_default_a_worker_has_one_of_the_machines_devices(monkeypatch):
    monkeypatch.setenv("DIM0_DEVICES", "0,0")
    with LocalCluster(processes=False, **LOCAL) as cluster, Client(cluster) as client:
        client.register_plugin(dim0.dask.DevicePlugin(memory_limit=1 << 24))
        found = on_each_worker(
            client, lambda: [one.memory for one in dim0.current_runtime().devices]
        )
    assert found == [[1 << 24]] * 2


def test_blocks_are_mapped_with_a_short_last_one(client):
    x, lengths = da.from_array(X, chunks=(3, 2)), da.arange(10, chunks=4)
    model = regression()
    state = model.state_dict()
    row_sum = dim0.Kernel("d0_result = d0_sum(j, d0_size(x), x[j]);", "team_row")
    for found, expected in [
        (
            dim0.dask.map_blocks("x * w + n", x=x, w=X[0], n=dim0.split(lengths)),
            X * X[0] + np.arange(10)[:, None],
        ),
        (dim0.dask.map_blocks(row_sum, x=x, dtype="f4"), X.sum(1)),
        (dim0.dask.map_blocks(lambda x, w: x @ w, x, w=X.T, shape=10), X @ X.T),
        (dim0.dask.map_blocks(model, x), X @ state["weight"].T + state["bias"]),
        (dim0.dask.sample_gradients(model, (x, Y)), regression_gradients(state, X, Y)),
    ]:
        assert found.chunks == ((3, 3, 3, 1), *((extent,) for extent in expected.shape[1:]))
        assert_close(client.compute(found).result(), expected)


def test_an_expression_has_the_type_of_its_values(client):
    n = da.arange(10, chunks=3)
    halves = dim0.dask.map_blocks("n * 0.5 + k", n=n, k=dim0.split(np.arange(10)))
    assert halves.dtype == np.float64
    assert client.compute(halves).result().tolist() == [1.5 * one for one in range(10)]
    with pytest.raises(TypeError, match="'y' would be written on a worker"):
        dim0.dask.map_blocks("n", n=n, y=dim0.out(dim0.zeros(3)))


def test_roles_are_not_guessed_against_numpy(client):
    square = X[:5]
    x = da.from_array(square, chunks=2)
    with pytest.raises(TypeError, match="'m' has a lower rank"):
        dim0.dask.map_blocks("x - m", x=x, m=x.mean(0))
    through = dim0.Kernel("t[0] = x[1]; d0_result = t[0];", "serial_row")
    for found, expected in [
        (dim0.dask.map_blocks("x - m", x=x, m=dim0.shared(x.mean(0))), square - square.mean(0)),
        (dim0.dask.map_blocks("x * y", x=x, y=square), square**2),
        (dim0.dask.map_blocks(lambda x, m: x - m, x, x.max()), square - square.max()),
        (dim0.dask.map_blocks(through, x=x, t=dim0.scratch(1, "f4"), dtype="f4"), square[:, 1]),
    ]:
        assert_close(client.compute(found).result(), expected)


def test_blocks_need_no_cluster_and_may_be_empty():
    x = da.from_array(X, chunks=((4, 0, 6), 5))
    assert_close(dim0.dask.map_blocks("2 * x", x=x).compute(scheduler="threads"), 2 * X)


def test_bad_arrays_and_results_are_named():
    x = da.from_array(X, chunks=4)
    with pytest.raises(dim0.ShapeError, match="'y' has 9 rows, but another array has 10"):
        dim0.dask.sample_gradients(regression(), (x, Y[1:]))
    with pytest.raises(dim0.ShapeError, match="compute_chunk_sizes"):
        dim0.dask.map_blocks("x", x=x[x[:, 0] > 0])
    with pytest.raises(dim0.ShapeError, match="tell map_blocks its dtype and shape"):
        dim0.dask.map_blocks(lambda x: x.sum(1), x).compute(scheduler="sync")


def test_a_model_reaches_each_worker_once(processes):
    def received(dask_worker):
        return sum(
            1
            for entry in dask_worker.transfer_incoming_log
            for key in entry["keys"]
            if "parcel" in str(key)
        )

    processes.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    model = regression(300, 100)
    model.load_state_dict({"weight": normal(100, 300), "bias": normal(100)})
    x = da.ones((400, 300), chunks=(10, -1))
    found = dim0.dask.map_blocks(model, x)
    graph = dict(found.__dask_optimize__(found.dask, found.__dask_keys__()))
    assert sum(len(cloudpickle.dumps(task)) > 4 * 30_000 for task in graph.values()) == 1
    processes.compute(found.sum()).result()
    assert sum(processes.run(received).values()) <= 1


def test_a_trainer_keeps_its_data_and_trains_as_here(client, tmp_path):
    def counted(block, folder=tmp_path):
        if block.size:
            (folder / f"read-{time.time_ns()}-{block[0, 0]}").touch()
        return block

    model = regression()
    data = {"x": da.from_array(X, chunks=(4, 5)).map_blocks(counted, meta=X[:0]), "y": Y}
    worker = next(iter(client.nthreads()))
    trainer = dim0.dask.Trainer(client, model, nn.SGD(0.1), data, 4, worker=worker, shuffle=True)
    history = trainer.fit(1)
    trainer.save(tmp_path / "run.safetensors")
    trainer.fit(5)
    trainer.load(tmp_path / "run.safetensors")
    history += trainer.fit(2)

    here = nn.Dataset({"x": X, "y": Y}, 4, shuffle=True)
    expected = nn.Optimizer(model, nn.SGD(0.1)).fit(here, 3)
    assert_close([one.loss for one in history], [one.loss for one in expected])
    assert_close(trainer.model().state_dict()["weight"], model.state_dict()["weight"])
    assert trainer.evaluate().loss == pytest.approx(model.evaluate(here).loss, rel=1e-5)
    assert len(list(tmp_path.glob("read-*"))) == 3


def test_a_million_and_one_rows_reach_zarr_though_a_worker_is_killed(processes, tmp_path):
    rows, chunk, path = 1_000_001, 20_000, tmp_path / "gradients.zarr"
    features = 200 if os.environ.get("CHECK_THOROUGHLY") == "1" else 8
    random, model = da.random.default_rng(0), regression(features)
    state = model.state_dict()
    x, y = (
        random.standard_normal((rows, n), dtype="f4", chunks=(chunk, -1)) for n in (features, 2)
    )
    gradients = dim0.dask.sample_gradients(model, {"x": x, "y": y})
    target = zarr.create_array(
        path, shape=gradients.shape, chunks=gradients.chunksize, dtype="f4", compressors=None
    )

    victim = min(processes.run(os.getpid).values())
    writing = processes.compute(da.store(gradients, target, lock=False, compute=False))
    give_up = time.monotonic() + HANG_SECONDS
    while len(list(path.glob("c/*/0"))) < 10 and time.monotonic() < give_up:
        time.sleep(0.005)
    os.kill(victim, signal.SIGKILL)
    assert 10 <= len(list(path.glob("c/*/0"))) < 51
    processes.gather(writing)

    written = zarr.open_array(path, mode="r")
    assert written.shape == (rows, 2 * features + 2)
    for block, first in enumerate(range(0, rows, chunk)):
        batch = [one.blocks[block].compute(scheduler="sync") for one in (x, y)]
        found = written[first : first + chunk]
        assert_close(found, regression_gradients(state, *batch))
        assert np.array_equal(found, model.sample_gradients(batch))
    processes.wait_for_workers(2, HANG_SECONDS)
    assert victim not in processes.run(os.getpid).values() and device_counts(processes) == [1, 2]
