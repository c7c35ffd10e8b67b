import pytest

import dim0


@pytest.fixture(scope="session", autouse=True)
def three_devices():
    """The default runtime of every test."""
    runtime = dim0.Runtime("0,0,0")
    dim0.set_default_runtime(runtime)
    yield runtime
    runtime.close()


@pytest.fixture
def runtime():
    """One of the test's own, for those that close it or make its work fail."""
    own = dim0.Runtime("0")
    with own.use():
        yield own
    if not own.closed:
        own.cancel()
        try:
            own.close()
        except dim0.CancelledError:
            return
