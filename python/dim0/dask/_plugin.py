"""A runtime of one device for each worker."""

from __future__ import annotations

import asyncio
import errno
import hashlib
import itertools
import os
import socket
from collections.abc import Sequence
from typing import Any

from distributed import Worker, WorkerPlugin, get_worker

from .._runtime import Runtime, find_thread_runtimes

# Workers that differ in one of these see different devices under the same indices.
_MASKS = ("SLURM_JOB_ID", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "DIM0_DEVICES")

_seats: dict[str, tuple[Runtime, socket.socket]] = {}


def _take_seat(cluster: str) -> tuple[int, socket.socket]:
    """The lowest number that no live worker of the cluster has on this machine.

    It is the name of a socket that nothing listens on, so a worker that is killed frees it.
    """
    setting = repr((os.getuid(), cluster, [os.environ.get(name) for name in _MASKS]))
    group = hashlib.sha256(setting.encode()).hexdigest()[:24]
    claim = socket.socket(socket.AF_UNIX)
    for number in itertools.count():
        try:
            claim.bind(f"\0dim0-{group}-{number}")
            break
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                claim.close()
                raise
    return number, claim


def _runtime_of_task() -> Runtime | None:
    try:
        seat = _seats.get(get_worker().id)
    except ValueError:
        return None
    return seat[0] if seat else None


class DevicePlugin(WorkerPlugin):
    """Makes one device the current runtime of each worker's tasks, in threads or processes.

    The workers of a machine take turns at `devices`, each of which is a setting of DIM0_DEVICES; by
    default, at those that a runtime would have there. `options` are a Runtime's.
    """

    name = "dim0"

    def __init__(self, devices: Sequence[str | int] | None = None, **options: Any) -> None:
        if devices is not None and (isinstance(devices, str) or not devices):
            raise ValueError("devices is a list with an entry for each, such as [0, 1]")
        self.devices, self.options = devices, options

    def _choices(self) -> Sequence[str | int]:
        if self.devices is not None:
            return self.devices
        with Runtime(environment=self.options.get("environment", True)) as whole:
            return [device.index for device in whole.devices if not device.float64_only]

    def _open(self, worker: Worker) -> None:
        number, claim = _take_seat(worker.scheduler.address)
        try:
            choices = self._choices()
            _seats[worker.id] = Runtime(str(choices[number % len(choices)]), **self.options), claim
        except BaseException:
            claim.close()
            raise
        find_thread_runtimes(_runtime_of_task)

    async def setup(self, worker: Worker) -> None:
        # A driver takes seconds to start, in which the worker must go on answering.
        await asyncio.to_thread(self._open, worker)

    def teardown(self, worker: Worker) -> None:
        # The runtime closes once the tasks and results that use it have gone.
        seat = _seats.pop(worker.id, None)
        if seat:
            seat[1].close()
