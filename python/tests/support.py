import contextlib
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path
from unittest import mock

import numpy as np

from dim0 import nn

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
FIXTURES = EXAMPLES.parent.parent / "tests" / "fixtures"
HANG_SECONDS = 300


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def assert_same(array, expected):
    np.testing.assert_array_equal(array.numpy(), expected, strict=True)


def assert_close(values, expected, tolerance=1e-5):
    expected = np.asarray(expected)
    assert np.shape(values) == expected.shape
    bound = tolerance * np.abs(expected).max(initial=1e-30)
    np.testing.assert_allclose(np.asarray(values), expected, rtol=0, atol=bound)


def page_code(name):
    """The Python of a page of the manual, at its own line numbers."""
    lines, is_code = [], False
    for line in (EXAMPLES.parent.parent / "docs" / f"{name}.md").read_text().splitlines():
        lines.append(line if is_code and line != "```" else "")
        is_code = line == "```python" or is_code and line != "```"
    assert any(lines)
    return compile("\n".join(lines), f"{name}.md", "exec")


def run_example(name, *arguments):
    """Its variables at the end."""
    path = str(EXAMPLES / f"{name}.py")
    with mock.patch.object(sys, "argv", [path, *map(str, arguments)]):
        return runpy.run_path(path, run_name="__main__")


@contextlib.contextmanager
def start_python(code, **options):
    words = [sys.executable, "-B", "-c", "import dim0, numpy as np\n" + textwrap.dedent(code)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def run_python(code, **options):
    """What it prints. It must end well, and without a word on standard error."""
    with start_python(code, **options) as process:
        output, errors = process.communicate(timeout=HANG_SECONDS)
    assert (process.returncode, errors) == (0, "")
    return output.strip()


def regression(features=5, outputs=2, **options):
    graph = nn.Graph()
    output = nn.linear(graph.input("x", features), "", outputs)
    return nn.Model(output, nn.mse(output, graph.input("y", outputs)), **options)


def regression_gradients(state, x, y):
    """Of each row's mean squared error: the weight's, and then the bias's."""
    slope = 2 * (x.astype(float) @ state["weight"].T + state["bias"] - y) / y.shape[1]
    return np.hstack([(slope[:, :, None] * x[:, None, :]).reshape(len(x), -1), slope])
