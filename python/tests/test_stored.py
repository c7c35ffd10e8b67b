"""What a release pickled opens in every later one. So the private names in it must stay."""

import pickle

import numpy as np
from support import FIXTURES, assert_close

import dim0


def test_pickles_of_0_1():
    stored = pickle.loads((FIXTURES / "0.1" / "objects.pickle").read_bytes())
    assert stored["dense"].tolist() == [[1, 2], [3, 4]] and stored["shared"].is_shared
    assert [row.tolist() for row in stored["ragged"].tolist()] == [[1, 2], [], [3]]
    assert dim0.reduce(stored["op"], stored["kernel"], x=stored["dense"]).item() == 2 ^ 4 ^ 6 ^ 8
    stored["raw"](dim0.inout(stored["shared"]))
    assert stored["shared"].tolist() == [6, 7]

    for name in ("sgd", "adam", "adamw"):
        optimizer = stored[name]
        assert (optimizer.steps, optimizer.learning_rate) == (1, 0.25)
        optimizer.train_step(stored["batch"])
        assert_close(optimizer.model.state_dict()["weight"], stored[f"{name} later"])
    every_layer = stored["every layer"]
    every_layer.forward(stored["its batch"], "evaluation")
    assert_close(every_layer.output(), stored["its output"])
    assert_close(np.float32(every_layer.loss()), stored["its loss"])
