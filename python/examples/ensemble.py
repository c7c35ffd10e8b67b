"""Backfits pairs of sub-models, all in each gradient step: ensemble.py [PAIRS [ROUNDS]]"""

import sys

import numpy as np

from dim0 import nn

pairs, rounds = [*map(int, sys.argv[1:]), *(20, 10)[len(sys.argv) - 1 :]]

graph = nn.Graph()
hidden = nn.relu(nn.linear(graph.input("x", 8), "0", 64))
output = nn.linear(nn.relu(nn.linear(hidden, "2", 64)), "4", 1)
loss = nn.mse(output, graph.input("target", 1))

# The two models of a pair see different inputs, and add up to one response.
random = np.random.default_rng(0)
inputs = [random.normal(size=(2, 64 + 8 * pair, 8)) for pair in range(pairs)]
responses = [np.sin(x[0, :, :1]) + x[1, :, :1] * x[1, :, 1:2] for x in inputs]
submodels = [
    nn.Submodel(output, loss, {"x": x, "target": response / 2})
    for both, response in zip(inputs, responses)
    for x in both
]
ensemble = nn.Ensemble(submodels, nn.Adam(3e-3))

residuals = []
for number in range(rounds):
    for _ in range(20):
        ensemble.step()
    ensemble.forward("evaluation")
    fitted = [member.output() for member in ensemble]
    left = [y - fitted[2 * pair] - fitted[2 * pair + 1] for pair, y in enumerate(responses)]
    for member, own in zip(ensemble, fitted):
        member.set_data({"target": own + left[member.number // 2] / 2})
    residuals.append(sum(np.mean(one**2) for one in left))
    print(f"round: {number}, loss: {ensemble.loss():.4f}, residual: {residuals[-1]:.4f}")
