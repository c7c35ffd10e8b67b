"""The examples that NumPy can check, at small sizes."""

import numpy as np
import pytest
from support import EXAMPLES, assert_close, page_code, regression_gradients, run_example


@pytest.mark.parametrize("name", ["anneal", "ragged", "ensemble", "sample_grads", "train"])
def test_an_example_is_short(name):
    assert len((EXAMPLES / f"{name}.py").read_text().splitlines()) <= 40


def test_anneal_nears_the_planted_weights(capsys):
    end = run_example("anneal", 2, 5000)
    a, b, w, planted = (end[name].numpy() for name in ("a", "b", "w", "planted"))
    energy = float(capsys.readouterr().out.split()[-1])
    assert energy == pytest.approx(np.abs(a * w - b).sum(), rel=1e-12)
    assert np.abs(w - planted).mean() < 0.03


def test_ensemble_backfits():
    end = run_example("ensemble", 2, 3)
    residual = 0
    for pair, response in enumerate(end["responses"]):
        for half, x in enumerate(end["inputs"][pair]):
            state = end["ensemble"][2 * pair + half].state_dict()
            for layer in "02":
                x = np.maximum(x @ state[f"{layer}.weight"].T + state[f"{layer}.bias"], 0)
            response = response - x @ state["4.weight"].T - state["4.bias"]
        residual += np.mean(response**2)
    assert end["residuals"][-1] == pytest.approx(residual, rel=1e-3)
    assert residual < end["residuals"][0] / 4


def test_sample_grads_writes_a_short_last_chunk(tmp_path):
    end = run_example("sample_grads", tmp_path / "g.zarr", 2001)
    chunks = [np.fromfile(tmp_path / f"g.zarr/c/{chunk}/0", "<f4") for chunk in range(3)]
    expected = regression_gradients(end["model"].state_dict(), end["x"].numpy(), end["y"].numpy())
    assert_close(np.concatenate(chunks).reshape(-1, 402)[:2001], expected)


def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(page_code("python"), {})
    assert (tmp_path / "run.safetensors").exists()
