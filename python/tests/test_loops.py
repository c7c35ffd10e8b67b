"""Loops and tasks."""

import numpy as np
import pytest

import dim0

COUNT = dim0.Kernel("x += d0_step;")


def counting(rows=4):
    x = dim0.zeros(rows, int)
    with dim0.Loop() as loop:
        COUNT(x=dim0.inout(x))
    return loop, x


def test_a_loop_runs_only_when_told_and_goes_on_from_its_last_step():
    loop, x = counting()
    assert x.tolist() == [0] * 4
    loop.run(5)
    loop.submit(5)
    assert (x.tolist(), loop.step) == ([45] * 4, 10)
    loop.step = 100
    loop.run(1)
    assert x[0] == 145


def test_a_flag_on_the_device_ends_a_run():
    x = dim0.ones(20_000)
    with dim0.Loop() as loop:
        x[...] = x * 0.5
        done = dim0.max(x) < 1e-3
    loop.run(1000, until=done)
    assert loop.step == 10 and (np.asarray(x) == 2**-10).all()


def test_a_callback_sees_whole_steps_and_may_stop_or_fail_the_run():
    loop, x = counting()
    seen = []
    loop.run(100, callback=lambda step: seen.append((step, x[0])) or step == 6, every=3)
    assert seen == [(3, 3), (6, 15)]
    with pytest.raises(ZeroDivisionError):
        loop.run(100, callback=lambda step: 1 / (step - 8) > 0, every=1)
    assert (loop.step, x[0]) == (8, 28)


def test_a_recording_that_fails_is_dropped():
    x = dim0.zeros(2, int)
    with pytest.raises(dim0.StateError, match="recording"), dim0.Loop() as loop:
        x.numpy()
    with pytest.raises(dim0.StateError, match="no step"):
        loop.run(1)
    assert x.tolist() == [0, 0]


def test_a_timeout_leaves_the_run_going_and_cancelling_ends_it(runtime):
    loop, x = counting()
    event = loop.submit(10**15)
    for waiter in (event, x, runtime):
        with pytest.raises(TimeoutError):
            waiter.wait(timeout=0.01)
    assert not event.done
    event.cancel()
    with pytest.raises(dim0.CancelledError):
        event.wait()
    assert x[0] == loop.step * (loop.step - 1) // 2


def test_jobs_run_on_their_own_runtimes_and_their_results_add_up():
    with dim0.Tasks(7, costs=range(1, 8)) as tasks:
        homes = {}

        def job(number):
            homes[number] = dim0.current_runtime()
            return dim0.sum(np.arange(number + 1)) if number != 3 else None

        assert tasks.run(job).item() == 0 + 1 + 3 + 10 + 15 + 21
        assert [homes[number] for number in range(7)] == list(tasks)
        assert tasks.run(lambda number: None) is None
    with pytest.raises(dim0.StateError, match="tasks are closed"):
        tasks.run(job)


def test_the_lowest_failed_job_raises_and_the_others_run():
    ran = []

    def job(number):
        ran.append(number)
        if number in (2, 4):
            raise KeyError(number)

    with pytest.raises(KeyError, match="2"):
        dim0.Tasks(6).run(job)
    assert sorted(ran) == list(range(6))


def test_recorded_tasks_replay():
    tasks, recorded = dim0.Tasks(5), []
    for runtime in tasks:
        with runtime.use():
            recorded.append(counting())
    loops, results = zip(*recorded)
    assert tasks.replay(loops, 1) is None
    assert tasks.replay(loops, 99, results=results).tolist() == [5 * 4950] * 4
    with pytest.raises(ValueError, match="loop 0 was not recorded on its job's runtime"):
        tasks.replay([counting()[0]] * 5, 1)


def test_zeros_in_a_step_start_afresh():
    x = dim0.zeros(2)
    with dim0.Loop() as loop:
        for fresh in (dim0.zeros(2), dim0.zeros_like(x)):
            fresh += 1
            x += fresh
    loop.run(3)
    assert x.tolist() == [6, 6]
