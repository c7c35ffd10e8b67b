"""Freeing in any order, threads, forks, and the end of the interpreter."""

import gc
import itertools
import random
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import normal, regression, run_python

import dim0
from dim0 import nn


def one_of_each(folder):
    runtime = dim0.Runtime("0,0")
    with runtime.use():
        x = dim0.asarray(np.zeros(4, int))
        with dim0.Loop() as loop:
            dim0.Kernel("x += d0_step;")(x=dim0.inout(x))
        tasks, model = dim0.Tasks(2), regression()
        with tasks[1].use():
            state = dim0.zeros(3)
        data = nn.Dataset({"x": normal(4, 5), "y": normal(4, 2)}, 2)
        optimizer, writer = nn.Optimizer(model, nn.SGD()), dim0.Writer(folder / "x.npy")
        optimizer.train_step(data)
        writer.add(x)
        return [
            runtime,
            x,
            x[1:],
            loop,
            loop.submit(50),
            tasks,
            state,
            model,
            data,
            optimizer,
            writer,
        ]


@pytest.mark.parametrize("seed", range(6))
def test_objects_may_go_in_any_order(seed, tmp_path):
    objects, draw = one_of_each(tmp_path), random.Random(seed)
    runtime, closes_at = weakref.ref(objects[0]), draw.randrange(2 * len(objects))
    draw.shuffle(objects)
    if seed % 2:
        objects.append(objects)
    for turn in range(11 * (seed % 2 == 0)):
        if turn == closes_at and runtime():
            runtime().close()
        objects.pop()
    del objects
    gc.collect()
    assert runtime() is None and not list(tmp_path.iterdir())


def test_all_that_is_left_of_a_closed_runtime_says_so(tmp_path):
    runtime, x, _, loop, event, tasks, state, model, data, optimizer, writer = one_of_each(tmp_path)
    runtime.close()
    runtime.close()
    uses = [
        x.numpy,
        x.sum,
        event.wait,
        state.numpy,
        model.state_dict,
        optimizer.step,
        writer.commit,
    ]
    for use in [*uses, lambda: loop.run(1), lambda: tasks.run(print), lambda: list(data)]:
        with pytest.raises(dim0.StateError, match="closed"):
            use()
    assert "closed" in repr(x) and "closed" in repr(runtime)


def test_borrowed_memory_lasts_as_long_as_its_work_and_no_longer(runtime):
    source = np.ones(50_000)
    alive, total = weakref.ref(source), dim0.sum(dim0.asarray(source))
    del source
    assert total.item() == 50_000
    runtime.wait()
    assert alive() is None


def test_closing_waits_for_callbacks_whose_exceptions_are_logged(runtime, caplog):
    x, seen = dim0.zeros(4, int), []
    with dim0.Loop() as loop:
        dim0.Kernel("x += d0_step;")(x=dim0.inout(x))
    loop.submit(9, callback=lambda step: 1 / (step - 4) > 0, every=1)
    event = loop.submit(0)
    event.on_done(lambda _: runtime.close())
    event.on_done(lambda _: seen.append(x[0]))
    runtime.close()
    assert seen == [6] and runtime.closed
    assert "ZeroDivisionError" in caplog.text and "a callback cannot close" in caplog.text


def test_closing_raises_a_failure_that_nobody_saw(runtime):
    with dim0.Loop() as loop:
        dim0.Kernel("x += d0_step;")(x=dim0.inout(dim0.zeros(4, int)))
    loop.submit(10**15).cancel()
    with pytest.raises(dim0.CancelledError):
        runtime.close()
    assert runtime.closed


def test_threads_share_arrays_and_models():
    x, model, rows = dim0.array(np.ones(20_000)), regression(), normal(3, 5)
    expected = model(rows).tolist()

    def work(k):
        return dim0.sum("x * k", x=x, k=k).item(), np.asarray(x)[k], model(rows).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(40))) == [(20_000 * k, 1, expected) for k in range(40)]


def test_closing_under_other_threads_fails_them_cleanly(runtime):
    x, has_begun = dim0.ones(4), threading.Barrier(4)

    def work():
        for turn in itertools.count():
            assert x.sum().item() == 4
            if turn == 3:
                has_begun.wait()

    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(work) for _ in range(3)]
        has_begun.wait()
        runtime.close()
    assert all(isinstance(future.exception(), dim0.StateError) for future in futures)


def test_a_runtime_describes_itself():
    with dim0.Runtime([0, 0], stats=True, memory_limit=1 << 20) as runtime:
        runtime.weights = [3, 1]
        assert (dim0.ones(8) + 1).rows_held == [6, 2] and runtime.weights == [0.75, 0.25]
        runtime.wait()
        assert [device.rows for device in runtime.stats().devices] == [6, 2]
        assert [device.memory for device in runtime.devices] == [1 << 20] * 2
        assert runtime.devices[1].name == dim0.devices()[0].name
    with pytest.raises(dim0.Error, match="99"):
        dim0.Runtime("99")


def test_use_after_a_fork_raises_and_the_parent_goes_on():
    code = """
        import os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)

        def in_child(*uses):
            if os.fork() == 0:
                for use in uses:
                    try:
                        print(use(), flush=True)
                    except dim0.StateError as error:
                        print("forked" in str(error), flush=True)
                sys.exit()
            assert os.wait()[1] == 0

        in_child(lambda: dim0.ones(3).tolist())
        x = dim0.ones(3)
        in_child(x.numpy, x.sum, lambda: dim0.ones(3), dim0.Runtime, dim0.devices)
        print(x.sum().item())
    """
    assert run_python(code).splitlines() == ["[1.0, 1.0, 1.0]", *["True"] * 5, "3.0"]


def test_the_interpreter_ends_with_work_under_way():
    code = """
        x = dim0.asarray(np.zeros(4, int))
        with dim0.Loop() as loop:
            dim0.Kernel("x += d0_step;")(x=dim0.inout(x))
        event = loop.submit(10**15, callback=lambda step: x[0] < 0, every=10)
        print("the end")
    """
    assert run_python(code) == "the end"
