#!/usr/bin/env python3
"""Prints one JSON line on the BLAS that NumPy has loaded, which need not be that of its build."""

import ctypes
import json
from pathlib import Path

import numpy as np


def ask_openblas(library: ctypes.CDLL, what: str) -> str:
    """PyPI's builds rename the symbols."""
    for prefix in ("", "scipy_"):
        for suffix in ("", "64_"):
            function = getattr(library, f"{prefix}openblas_get_{what}{suffix}", None)
            if function:
                function.restype = ctypes.c_char_p
                return str(function().decode())
    return ""


def describe() -> dict[str, str]:
    np.ones((64, 64)) @ np.ones((64, 64))  # which loads any BLAS that waits for its first use
    lines = Path("/proc/self/maps").read_text().splitlines()
    paths = sorted({line[line.index("/") :] for line in lines if ".so" in line and "/" in line})
    for path in paths:
        if "openblas" in Path(path).name:
            library = ctypes.CDLL(path)
            config, core = (ask_openblas(library, what) for what in ("config", "corename"))
            if config:
                return {"name": "OpenBLAS", "version": config.split()[1], "core": core}
    return {"name": "MKL" if any("libmkl" in path for path in paths) else "unknown"}


if __name__ == "__main__":
    print(json.dumps(describe()))
