"""A network over lists of unequal length, with attention within each: ragged.py [ITEMS [EPOCHS]]"""

import sys

import numpy as np

import dim0
from dim0 import nn

count, epochs = [*map(int, sys.argv[1:]), *(2048, 5)[len(sys.argv) - 1 :]]

# An item is positive if one of its entries stands out.
random = np.random.default_rng(0)
labels = random.integers(2, size=(count, 1))
items = dim0.Items(random.uniform(-1, 1, (length, 32)) for length in random.integers(1, 50, count))
for item, label in zip(items, labels):
    item[random.integers(len(item))] += label

graph = nn.Graph()
x = graph.input("entries", (None, 32))
x = nn.linear(nn.relu(nn.linear(x, "entry.0", 64)), "entry.2", 64)
x = nn.pool(nn.attention(x, "attention", heads=4), "mean")
logits = nn.linear(x, "head", 1)
model = nn.Model(logits, nn.bce_with_logits(logits, graph.input("labels", 1)))
optimizer = nn.Optimizer(model, nn.Adam(3e-3))

# The items and their labels are cut alike, and never inside an item.
batches = list(dim0.batches({"entries": items, "labels": labels}, rows=64))
history = optimizer.fit(batches, epochs)
for epoch, metrics in enumerate(history):
    print(f"epoch: {epoch}, loss: {metrics.loss:.4f}")
predicted = model(items).numpy()
print(f"accuracy: {np.mean((predicted > 0) == labels):.3f}")
