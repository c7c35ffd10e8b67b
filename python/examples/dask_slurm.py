"""Per-sample gradients on Dask workers that Slurm starts: dask_slurm.py OUTPUT [ROWS [JOBS]]

Dask's jobqueue.yaml holds your site's queue and account, and "--gpus=1" among its directives.
"""

import sys

import dask.array as da
import numpy as np
import torch
from dask_jobqueue import SLURMCluster
from distributed import Client

import dim0

if __name__ == "__main__":
    path = sys.argv[1]
    rows, jobs = [*map(int, sys.argv[2:]), *(1_000_001, 2)[len(sys.argv) - 2 :]]
    module = torch.nn.Linear(200, 2)
    model = dim0.torch.from_module(module, loss="mse")

    random = da.random.default_rng(0)
    x = random.standard_normal((rows, 200), dtype=np.float32, chunks=(10_000, -1))
    y = random.standard_normal((rows, 2), dtype=np.float32, chunks=(10_000, -1))

    with (
        SLURMCluster(cores=1, memory="4GB", walltime="1:00:00") as cluster,
        Client(cluster) as client,
    ):
        client.register_plugin(dim0.dask.DevicePlugin())
        cluster.scale(jobs=jobs)
        client.wait_for_workers(jobs)
        dim0.dask.sample_gradients(model, (x, y)).to_zarr(path)
    print(f"wrote {rows} rows to {path}")
