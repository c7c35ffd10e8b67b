"""Every wait lets other threads run, and answers Ctrl-C.

Each test waits for work that would never end, while another thread sends the signal.
"""

import contextlib
import os
import signal
import threading
import time

import numpy as np
import pytest
from support import HANG_SECONDS, normal, regression, start_python

import dim0
from dim0 import nn

FOREVER = 10**15
COUNT = dim0.Kernel("x += d0_step;")


@contextlib.contextmanager
def interrupted():
    # A shell may have started the tests with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        yield
    signal.signal(signal.SIGINT, before)


def counting():
    x = dim0.zeros(4, int)
    with dim0.Loop() as loop:
        COUNT(x=dim0.inout(x))
    loop.run(1)
    return loop, x


def test_a_run_ends_at_a_whole_step(runtime):
    loop, x = counting()
    with interrupted():
        loop.run(FOREVER)
    assert x.tolist() == [loop.step * (loop.step - 1) // 2] * 4
    runtime.close()


WAITS = {
    "event": lambda event, **_: event.wait(),
    "device seconds": lambda event, **_: event.device_seconds(),
    "runtime": lambda x, **_: x.runtime.wait(),
    "array": lambda x, **_: x.wait(),
    "read": lambda x, **_: x.numpy(),
    "view": lambda x, **_: np.asarray(x),
    "write": lambda x, **_: x.__setitem__(0, 1),
    "launch": lambda x, **_: COUNT(x=dim0.inout(x)),
    "step": lambda loop, **_: loop.step,
    "model": lambda model, **_: model.state_dict(),
}


@pytest.mark.parametrize("wait", WAITS)
def test_a_wait_behind_a_run(wait, runtime):
    loop, x = counting()
    model = regression()
    before = model.state_dict()
    event = loop.submit(FOREVER)
    with interrupted():
        WAITS[wait](event=event, x=x, loop=loop, model=model)
    assert not event.done
    event.cancel()
    assert model.state_dict()["bias"].tolist() == before["bias"].tolist()


@contextlib.contextmanager
def slowly_copied(source):
    """A copy of `source`, whose kernel runs until the block ends."""
    if not source.runtime.devices[0].shares_host_memory:
        pytest.skip("the kernel is ended through host memory")
    spin = dim0.Kernel("while (((volatile global long *)flag)[0] == 0) {} x = source;")
    flag, x = np.ones(1, int), dim0.zeros_like(source)
    arguments = {"flag": dim0.table(dim0.asarray(flag, shared=True)), "x": dim0.out(x)}
    spin.submit(source=source, **arguments).wait()
    flag[0] = 0
    spin(source=source, **arguments)
    try:
        yield x
    finally:
        flag[0] = 1


def test_a_read_of_slow_work_keeps_its_memory_until_the_end(runtime):
    with slowly_copied(dim0.array([7])) as x:
        with interrupted():
            x.item()
        neighbours = [np.zeros((), int) for _ in range(100)]
    runtime.wait()
    assert x.item() == 7 and not any(neighbours)


def test_a_host_block_that_waits_for_a_reader_leaves_the_array_usable(runtime):
    source = dim0.asarray(np.array([7]))
    with slowly_copied(source), interrupted(), source.host():
        pass
    assert source.sum().item() == 7


def test_a_round_of_tasks_is_cancelled(runtime):
    tasks, loops = dim0.Tasks(3), []
    for child in tasks:
        with child.use():
            loops.append(counting()[0])
    with interrupted():
        tasks.replay(loops, FOREVER)
    first = loops[0].step
    tasks.replay(loops, 5)
    assert loops[0].step == first + 5


def test_a_save_is_given_up(runtime, tmp_path):
    rows = dim0.zeros((1000, 2))
    with interrupted():
        dim0.save(tmp_path / "x.zarr", rows, chunk_rows=1, progress=lambda _: time.sleep(0.3))
    assert rows.numpy().shape == (1000, 2) and not list(tmp_path.iterdir())


def test_training_stops_between_steps(runtime):
    model = regression()
    optimizer = nn.Optimizer(model, nn.SGD(0.0))
    data = nn.Dataset({"x": normal(6, 5), "y": normal(6, 2)}, 2)
    optimizer.fit(data)
    with interrupted():
        optimizer.fit(data, FOREVER)
    epoch, row = data.position
    assert optimizer.steps == 3 * epoch + row // 2


def test_closing_cancels_the_work(runtime):
    counting()[0].submit(FOREVER)
    with interrupted():
        runtime.close()
    runtime.close()
    assert runtime.closed


def test_a_program_ends_by_the_signal():
    code = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = dim0.zeros(4, int)
        with dim0.Loop() as loop:
            dim0.Kernel("x += d0_step;")(x=dim0.inout(x))
        loop.submit(10**15)
        print("waiting", flush=True)
        x.numpy()
    """
    with start_python(code) as process:
        assert process.stdout.readline() == "waiting\n"
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=HANG_SECONDS)
    assert process.returncode == -signal.SIGINT and errors.endswith("KeyboardInterrupt\n")
