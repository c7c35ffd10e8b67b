"""Makes CLBlast take its path for large matrices at sizes that a test can afford."""

import ctypes as C

import library as d0

QUEUE_DEVICE = 0x1091
SINGLE, ROW_MAJOR, PLAIN = 32, 101, 111
LARGE_FROM = 64  # the side of a cube of multiplications


def queue_of(runtime):
    return d0.make("d0_runtime_queue", runtime.handle, 0)


def lower_threshold(runtime):
    device = C.c_void_p()
    size = C.c_size_t(C.sizeof(device))
    assert not d0.LIBRARY.clGetCommandQueueInfo(
        queue_of(runtime), QUEUE_DEVICE, size, C.byref(device), None
    )
    names, values = (C.c_char_p * 1)(b"XGEMM_MIN_INDIRECT_SIZE"), (C.c_size_t * 1)(LARGE_FROM)
    assert not d0.LIBRARY.CLBlastOverrideParameters(
        device, b"GemmRoutine", SINGLE, C.c_size_t(1), names, values
    )


def is_large(runtime, m, n, k):
    """Only that path needs a temporary buffer."""
    sizes = map(C.c_size_t, (m, n, k, 1, k, 1, n, 1, n))
    temporary = C.c_size_t()
    assert not d0.LIBRARY.CLBlastSGemmTempBufferSize(
        ROW_MAJOR, PLAIN, PLAIN, *sizes, C.byref(queue_of(runtime)), C.byref(temporary)
    )
    return temporary.value > 0
