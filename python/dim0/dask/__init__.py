"""dim0 on Dask's workers: a device for each, work by blocks, and training that keeps its data."""

from ._blocks import map_blocks, sample_gradients
from ._plugin import DevicePlugin
from ._trainer import Trainer

__all__ = ["DevicePlugin", "Trainer", "map_blocks", "sample_gradients"]
