"""Models, training and per-sample gradients, against formulas in NumPy."""

import pickle

import numpy as np
import pytest
from support import assert_close, normal, regression, regression_gradients, run_python

import dim0
from dim0 import nn

X, Y = normal(7, 5, seed=1), normal(7, 2, seed=2)


def flat(state):
    return np.concatenate([state["weight"].ravel(), state["bias"]])


def test_passes_follow_the_formulas():
    model = regression()
    state = model.state_dict()
    output = X @ state["weight"].T + state["bias"]
    assert_close(model(X), output)
    model.forward({"x": X, "y": Y, "unused": "anything"})
    model.backward(input_gradients=True)
    assert model.loss() == pytest.approx(np.mean((output - Y) ** 2), rel=1e-5)
    assert_close(flat(model.gradients()), regression_gradients(state, X, Y).mean(0))
    assert_close(model.input_gradient("x"), (output - Y) @ state["weight"] / 7)
    model.forward(X)
    model.backward(Y)
    assert_close(model.gradients()["bias"], Y.sum(0))


@pytest.mark.parametrize(
    "batch",
    [
        lambda: (X.astype(float), Y.tolist()),
        lambda: [dim0.array(X, float), dim0.array(Y)],
        lambda: ({"y": Y}, X),
        lambda: dim0.Items(zip(X, Y)),
        lambda: dim0.Items({"x": x, "y": y} for x, y in zip(X, Y)),
    ],
)
def test_a_batch_has_any_structure(batch):
    model = regression()
    assert_close(model.sample_gradients(batch()), regression_gradients(model.state_dict(), X, Y))


def test_nested_inputs_go_by_names_with_dots():
    graph = nn.Graph()
    model = nn.Model(graph.input("pair.0", 5) + graph.input("pair.1.x", 5))
    assert_close(model(pair=[X, {"x": 2 * X}]), 3 * X)


def test_sample_norms_and_columns():
    model = regression()
    expected = np.linalg.norm(regression_gradients(model.state_dict(), X, Y), axis=1)
    assert_close(model.sample_norms((X, Y)), expected)
    assert [(one.name, one.column) for one in model.tensors] == [("weight", 0), ("bias", 10)]


def test_sgd_follows_its_formula_over_a_data_set():
    model = regression()
    state, losses = model.state_dict(), []
    for rows in [np.s_[:4], np.s_[4:]] * 2:
        x = 2 * X[rows] + 1
        losses.append(np.mean((x @ state["weight"].T + state["bias"] - Y[rows]) ** 2, 1).sum())
        step = 0.01 * regression_gradients(state, x, Y[rows]).mean(0)
        state = {
            "weight": state["weight"] - step[:10].reshape(2, 5),
            "bias": state["bias"] - step[10:],
        }
    data = nn.Dataset({"x": X, "y": Y}, 4, scaling={"x": (2, 1)})
    optimizer = nn.Optimizer(model, nn.SGD(0.01))
    history = optimizer.fit(data, epochs=2)
    assert_close(flat(model.state_dict()), flat(state))
    assert_close([one.loss for one in history], np.reshape(losses, (2, 2)).sum(1) / 7)
    assert (optimizer.steps, data.position, history[0].rows) == (4, (2, 0), 7)
    predicted = (2 * X + 1) @ state["weight"].T + state["bias"]
    assert_close(model.predict(data), predicted)
    assert model.evaluate(data).loss == pytest.approx(np.mean((predicted - Y) ** 2), rel=1e-5)


def test_a_data_sets_batches_stay_as_they_are(tmp_path):
    np.savez(tmp_path / "data.npz", y=Y)
    items = dim0.Items(X[:row] for row in range(7))
    batches = list(nn.Dataset({"x": X, "y": (tmp_path / "data.npz", "y"), "items": items}, 3))
    assert np.concatenate([batch["x"] for batch in batches]).tolist() == X.tolist()
    assert np.concatenate([batch["y"] for batch in batches]).tolist() == Y.tolist()
    assert batches[1]["items"].lengths.tolist() == [3, 4, 5]


def test_training_goes_on_from_a_checkpoint_or_a_pickle(tmp_path):
    def start():
        optimizer = nn.Optimizer(regression(), nn.Adam(0.1))
        return optimizer, nn.Dataset({"x": X, "y": Y}, 2, shuffle=True)

    unbroken, data = start()
    unbroken.train_step(data)
    unbroken.learning_rate = 0.05
    unbroken.model.save(tmp_path / "run.safetensors", unbroken, data)
    unpickled = pickle.loads(pickle.dumps(unbroken))
    (whole,) = unbroken.fit(data)
    data.position = 0, 2
    unpickled.fit(data)
    resumed, data = start()
    resumed.model.load(tmp_path / "run.safetensors", resumed, data)
    assert resumed.fit(data)[0].loss == whole.loss and whole.rows == 7
    for other in (resumed, unpickled):
        assert flat(other.model.state_dict()).tolist() == flat(unbroken.model.state_dict()).tolist()
        assert (other.steps, other.learning_rate) == (4, 0.05)


def test_a_model_of_many_layers_pickles_with_its_ties():
    graph = nn.Graph()
    x = nn.linear(graph.input("x", (None, 5)), "first", 5)
    padded, mask = nn.pad(nn.linear(x, "second", 5, tie="first.weight"), 4)
    slopes = {"slope": (1, 0.25, 0.25)}
    backward = "d_x = slope * d_y; d_slope = x * d_y;"
    pooled = {"x": nn.pool(padded, "sum", mask=mask)}
    model = nn.Model(
        nn.own_layer("own", pooled, forward="y = slope * x;", backward=backward, parameters=slopes)
    )
    model.load_state_dict({"second.weight": np.eye(5), "first.bias": np.ones(5)}, strict=False)
    bias = model.state_dict()["second.bias"]
    copy = pickle.loads(pickle.dumps(model))
    del model, graph
    assert_close(
        copy([X[:3], [], X[3:]]), [(one + 1 + bias).sum(0) / 4 for one in (X[:3], X[:0], X[3:])]
    )


def test_a_model_needs_no_device_until_it_is_used():
    code = f"""
        import os, pickle
        os.environ["DIM0_DEVICES"] = "99"
        model = pickle.loads(pickle.dumps(pickle.loads({pickle.dumps(regression(seed=5))!r})))
        del os.environ["DIM0_DEVICES"]
        print(model.state_dict()["bias"].tolist())
    """
    assert run_python(code) == str(regression(seed=5).state_dict()["bias"].tolist())


@pytest.mark.parametrize(
    ("state", "error", "text"),
    [
        ({"bias": np.ones(2)}, dim0.ArgumentError, "no values for weight"),
        ({"bias": np.ones(2), "other": 1}, dim0.ArgumentError, "no tensor 'other'"),
        (
            {"bias": np.ones(2), "weight": np.ones((5, 2))},
            dim0.ShapeError,
            r"\(2, 5\), not \(5, 2\)",
        ),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(state, error, text):
    model = regression()
    before = flat(model.state_dict())
    with pytest.raises(error, match=text):
        model.load_state_dict(state)
    assert flat(model.state_dict()).tolist() == before.tolist()


def test_a_fault_is_raised_and_training_goes_on():
    model = regression()
    optimizer = nn.Optimizer(model, nn.SGD())
    with pytest.raises(dim0.FaultError, match="loss"):
        optimizer.fit([(X, Y), (X, Y * np.inf), (X, Y)])
    optimizer.train_step((X, Y))
    assert optimizer.steps == 2


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: regression()(X[:, :4]), dim0.ShapeError, "'x'"),
        (lambda: regression()(y=Y), dim0.ArgumentError, "'x'"),
        (lambda: regression().forward(list(X)), ValueError, "dim0.Items"),
        (lambda: regression().forward(X, "train"), ValueError, "'training'"),
        (lambda: regression().evaluate((X, Y)), TypeError, "Dataset"),
        (lambda: nn.Optimizer(regression(), nn.Adam), TypeError, r"Adam\(...\)"),
        (lambda: nn.Optimizer(regression(), nn.Adam(beta1=1)).step(), ValueError, "beta1"),
        (lambda: nn.Optimizer(regression(), nn.SGD()).fit((X, Y)), TypeError, "train_step"),
        (lambda: nn.relu(X), TypeError, "node"),
        (lambda: nn.Graph().input("a", 2) + nn.Graph().input("b", 2), ValueError, "graph"),
        (lambda: nn.Dataset({"x": X, "y": Y[1:]}, 2), dim0.ShapeError, "6"),
    ],
)
def test_misuse_is_named(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_an_ensembles_members_step_as_they_would_alone(tmp_path):
    output, loss = regression()._nodes
    parts = [np.s_[:3], np.s_[3:]]
    ensemble = nn.Ensemble([nn.Submodel(output, loss, (X[r], Y[r])) for r in parts], nn.SGD(0.1))
    states = [member.state_dict() for member in ensemble]
    ensemble.save(tmp_path / "start.safetensors")
    ensemble.step()
    ensemble[0].set_data((X, Y))
    for member, state, rows in zip(ensemble, states, parts):
        gradient = regression_gradients(state, X[rows], Y[rows]).mean(0)
        assert_close(member.output(), X[rows] @ state["weight"].T + state["bias"])
        assert_close(flat(member.gradients()), gradient)
        assert_close(flat(member.state_dict()), flat(state) - 0.1 * gradient)
    assert ensemble.loss() == pytest.approx(ensemble[0].loss() + ensemble[-1].loss())
    assert (ensemble.steps, ensemble.learning_rate, ensemble[1].name, ensemble[1].stack) == (
        1,
        0.1,
        "1",
        0,
    )

    ensemble.load(tmp_path / "start.safetensors")
    ensemble[1].load_state_dict(states[0])
    ensemble.forward("evaluation")
    assert_close(ensemble[1].output(), ensemble[0].output()[3:])


def test_a_call_takes_a_whole_batch_but_no_unknown_input():
    model = regression()
    state = model.state_dict()
    for batch in ((X, Y), dim0.Items({"x": row} for row in X)):
        assert_close(model(batch), X @ state["weight"].T + state["bias"])
    with pytest.raises(TypeError, match="no input 'mask'"):
        model(X, mask=Y)


def test_any_batches_are_evaluated():
    model = regression()
    state = model.state_dict()
    expected = np.mean((X @ state["weight"].T + state["bias"] - Y) ** 2)
    for _ in range(2):
        found = model.evaluate(dim0.batches((X, Y), 3))
        assert (found.rows, found.loss) == (7, pytest.approx(expected, rel=1e-5))
    with pytest.raises(dim0.Error):
        model.evaluate([X])
