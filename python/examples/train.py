"""Trains a convolutional network, and resumes it: train.py TRAINING VALIDATION CHECKPOINT [EPOCHS]

The two files hold uint8 "images" of 3x32x32 and "labels", as those of CIFAR-10 do.
"""

import os
import sys

from dim0 import nn


def convnet() -> nn.Model:
    graph = nn.Graph()
    x = graph.input("images", (3, 32, 32))
    for i, channels in enumerate([16, 16, 32, 32, 64, 64]):
        x = nn.relu(nn.conv2d(x, f"conv{i + 1}", channels, 3, stride=2 - i % 2, padding=1))
    x = nn.relu(nn.linear(nn.flatten(x), "fc1", 256))
    logits = nn.linear(nn.relu(nn.linear(x, "fc2", 64)), "fc3", 10)
    return nn.Model(logits, nn.cross_entropy(logits, graph.input("labels", dtype=int)))


def dataset(path: str) -> nn.Dataset:
    fields = {name: (path, name) for name in ("images", "labels")}
    return nn.Dataset(fields, 1024, shuffle=True, scaling={"images": (2 / 255, -1)})


if __name__ == "__main__":
    training, validation, checkpoint = dataset(sys.argv[1]), dataset(sys.argv[2]), sys.argv[3]
    model = convnet()
    optimizer = nn.Optimizer(model, nn.Adam(3e-4))
    if os.path.exists(checkpoint):
        model.load(checkpoint, optimizer, training)
    for epoch in range(training.position[0], int(sys.argv[4]) if len(sys.argv) > 4 else 5):
        (trained,), valid = optimizer.fit(training), model.evaluate(validation)
        print(f"epoch: {epoch}, train_loss: {trained.loss:.3f}, accuracy: {valid.accuracy:.3f}")
        model.save(checkpoint, optimizer, training)
