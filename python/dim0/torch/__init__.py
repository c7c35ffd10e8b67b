"""The bridge to PyTorch: modules and optimisers either way, and dim0 inside autograd."""

from ._autograd import Function, Layer
from ._conversion import from_module, to_module
from ._training import fit, from_optimizer, to_optimizer

__all__ = ["Function", "Layer", "fit", "from_module", "from_optimizer", "to_module", "to_optimizer"]
