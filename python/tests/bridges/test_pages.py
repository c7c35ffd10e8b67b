"""The manual's code, which has its own assertions."""

import pytest
import torch
from support import page_code


@pytest.mark.filterwarnings("ignore:Port 8787")
@pytest.mark.parametrize("page", ["pytorch", "dask"])
def test_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    end = {}
    exec(page_code(page), end)
    assert "model" in end
