"""The Python example of Dask workers under a real Slurm."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from local_slurm import LocalSlurm, ask, enter_namespace, obstacle

EXAMPLE = Path(__file__).resolve().parents[2] / "python" / "examples" / "dask_slurm.py"
PYTHON = os.environ.get("TORCH_PYTHON") or "false"

# The example's variables are its own, so this runs it, and then compares with autograd.
CHECK = """
import runpy, sys, torch, zarr
sys.argv = sys.argv[1:]
end = runpy.run_path(sys.argv[0], run_name="__main__")
written, module = zarr.open_array(sys.argv[1], mode="r"), end["module"]
for row in (0, 9_999, 10_000, 30_000):
    x, y = (torch.tensor(end[name][row].compute(scheduler="sync")) for name in "xy")
    own = torch.autograd.grad(torch.nn.functional.mse_loss(module(x), y), [*module.parameters()])
    torch.testing.assert_close(torch.tensor(written[row]), torch.cat([g.ravel() for g in own]))
print(written.shape)
"""


class Workers(unittest.TestCase):
    def test_two_jobs_write_the_gradients(self):
        with tempfile.TemporaryDirectory(prefix="slurm-") as name, LocalSlurm(Path(name)):
            settings = {
                **os.environ,
                "PYTHONPATH": str(Path(os.environ["abs_top_builddir"], "python")),  # noqa: SIM112
                "DASK_JOBQUEUE__SLURM__INTERFACE": "lo",
                # These nodes do not know their memory.
                "DASK_JOBQUEUE__SLURM__JOB_DIRECTIVES_SKIP": "['--mem']",
            }
            words = [PYTHON, "-B", "-c", CHECK, EXAMPLE, "gradients.zarr", "30001", "2"]
            done = subprocess.run(
                words, cwd=name, env=settings, capture_output=True, text=True, timeout=600
            )
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertEqual(done.stdout.splitlines()[-1], "(30001, 402)")
            self.assertEqual(
                ask("squeue", "-h", "-t", "all", "-o", "%j").split(), ["dask-worker"] * 2
            )


if __name__ == "__main__":
    has_all = (
        subprocess.run([PYTHON, "-c", "import cffi, dask_jobqueue, torch, zarr"]).returncode == 0
    )
    reason = obstacle() if has_all else "TORCH_PYTHON lacks cffi, dask-jobqueue, PyTorch or zarr"
    if reason:
        print(f"skipped: {reason}")
        sys.exit(77)
    enter_namespace()
    unittest.main(verbosity=2)
