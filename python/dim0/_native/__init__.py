"""The C libraries and their declarations, which the build puts beside this file."""

from __future__ import annotations

import importlib
import os
from pathlib import Path
from typing import Any

# A pointer, struct or function of cffi's.
CData = Any

try:
    ffi: Any = importlib.import_module(".declarations", __name__).ffi
except ModuleNotFoundError as missing:
    if missing.name != f"{__name__}.declarations":
        raise
    raise ImportError(
        f"{Path(__file__).parent.parent} is dim0's source, without its C libraries: "
        "install it with pip, and import it from another folder"
    ) from None


def _path(name: str) -> Path:
    return Path(__file__).with_name(f"lib{name}.so.0")


def _open(name: str) -> Any:
    # The library's threads may outlive the interpreter's last reference to it.
    return ffi.dlopen(str(_path(name)), os.RTLD_NOW | os.RTLD_NODELETE)


class _Optional:
    """A library that is loaded at its first use, after those that it needs."""

    def __init__(self, name: str, packages: str, *needs: _Optional) -> None:
        self._name, self._packages, self._needs = name, packages, needs
        self._library: Any = None

    def _load(self) -> Any:
        if self._library is None:
            if not _path(self._name).exists():
                raise ImportError(
                    f"dim0 was built without lib{self._name}: install what that needs "
                    f"(on Debian, {self._packages}), and then dim0 again"
                )
            for need in self._needs:
                need._load()
            self._library = _open(self._name)
        return self._library

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("d0_"):
            raise AttributeError(name)
        function = getattr(self._load(), name)
        setattr(self, name, function)
        return function


_IO_PACKAGES = "libjansson-dev zlib1g-dev libzstd-dev libblosc-dev libzip-dev"

core = _open("dim0")
io = _Optional("dim0-io", _IO_PACKAGES)
blas = _Optional("dim0-blas", "libclblast-dev")
nn = _Optional("dim0-nn", f"libclblast-dev {_IO_PACKAGES}", io, blas)
NULL = ffi.NULL
