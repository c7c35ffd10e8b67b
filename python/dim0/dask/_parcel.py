"""Sending a model, or a kernel with its shared arrays, to each worker once."""

from __future__ import annotations

import hashlib
import pickle
import threading
from typing import Any

import cloudpickle
import dask

from .._runtime import current_runtime

_MOST_KEPT = 4
_lock = threading.Lock()


class Parcel:
    """Pickled, so that only the workers that open it need devices."""

    def __init__(self, content: object) -> None:
        self.content = cloudpickle.dumps(content)
        self.token = hashlib.sha256(self.content).hexdigest()[:32]

    def as_dependency(self) -> Any:
        """One node of the graph, which a worker fetches once however many tasks need it."""
        return dask.delayed(self, name=f"dim0-parcel-{self.token}", traverse=False)

    def open(self) -> Any:
        """Its content on the current runtime, which keeps the latest few."""
        runtime = current_runtime()
        with _lock:
            kept = runtime._parcels
            if self.token not in kept:
                if len(kept) >= _MOST_KEPT:
                    del kept[next(iter(kept))]
                kept[self.token] = pickle.loads(self.content)
            return kept[self.token]

    def __sizeof__(self) -> int:
        return len(self.content)
