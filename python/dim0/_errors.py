"""An exception for each status of the C library, with its message."""

from __future__ import annotations

from ._native import core, ffi


class Error(Exception):
    """Any failure that the library reports."""


class ArgumentError(Error, ValueError):
    """A bad value, name or option."""


class ShapeError(Error, ValueError):
    """Shapes or numbers of rows that do not fit."""


class OutOfMemoryError(Error, MemoryError):
    """Too little memory, on a device or on the host."""


class NoDeviceError(Error, RuntimeError):
    """No OpenCL driver, or no device of the kind asked for."""


class UnsupportedError(Error, NotImplementedError):
    """A device, or dim0, lacks something that the work needs."""


class CompileError(Error, RuntimeError):
    """Kernel code does not compile. The message holds the driver's log."""


class DriverError(Error, RuntimeError):
    """An OpenCL call failed."""


class DeviceLostError(Error, RuntimeError):
    """A command failed on a device, which is no longer used."""


class StateError(Error, RuntimeError):
    """Not possible just now, such as after a close or a fork."""


class TimedOutError(Error, TimeoutError):
    """A wait's timeout has passed. The work goes on."""


class CancelledError(Error, RuntimeError):
    """The work was cancelled."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class CallbackError(Error, RuntimeError):
    """A function of the caller's failed."""


class FormatError(Error, ValueError):
    """A file is damaged, or of a format, type or codec that dim0 lacks."""


class FaultError(Error, ValueError):
    """Work met a label that is out of range, or a loss that is not finite."""


_BY_STATUS: dict[int, type[Error]] = {
    core.D0_ERR_ARGUMENT: ArgumentError,
    core.D0_ERR_SHAPE: ShapeError,
    core.D0_ERR_MEMORY: OutOfMemoryError,
    core.D0_ERR_NO_DEVICE: NoDeviceError,
    core.D0_ERR_UNSUPPORTED: UnsupportedError,
    core.D0_ERR_COMPILE: CompileError,
    core.D0_ERR_DRIVER: DriverError,
    core.D0_ERR_DEVICE_LOST: DeviceLostError,
    core.D0_ERR_STATE: StateError,
    core.D0_ERR_TIMEOUT: TimedOutError,
    core.D0_ERR_CANCELLED: CancelledError,
    core.D0_ERR_IO: FileError,
    core.D0_ERR_CALLBACK: CallbackError,
    core.D0_ERR_FORMAT: FormatError,
    core.D0_ERR_VALUE: FaultError,
}


def error_of(status: int, message: str | None = None) -> Error:
    """Without a message, that of this thread's last failed call."""
    if message is None:
        message = ffi.string(core.d0_error_message()).decode(errors="replace")
    return _BY_STATUS.get(status, Error)(message)


def check(status: int) -> None:
    if status:
        raise error_of(status)
