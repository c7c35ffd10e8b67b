"""Each row's gradient, streamed to Zarr: sample_grads.py OUTPUT [ROWS]"""

import sys

import numpy as np

import dim0
from dim0 import nn

path, rows = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_001

graph = nn.Graph()
output = nn.linear(graph.input("x", 200), "", 2)
model = nn.Model(output, nn.mse(output, graph.input("y", 2)))

# dim0.load would do as well, for files of any size.
x = dim0.random((rows, 200), np.float32, seed=1, distribution="normal")
y = dim0.random((rows, 2), np.float32, seed=2, distribution="normal")

with dim0.Writer(path, compression="none", chunk_rows=1000) as writer:
    gradients = writer.create((rows, model.parameter_count), np.float32)
    model.sample_gradients({"x": x, "y": y}, out=gradients)

for tensor in model.tensors:
    print(f"{tensor.name} {tensor.shape} starts at column {tensor.column}")
