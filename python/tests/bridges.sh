#!/bin/sh
# The bridges to PyTorch and Dask.
if ! "${TORCH_PYTHON:-false}" -c 'import importlib.util as u, sys
sys.exit(not all(map(u.find_spec, "cffi pytest torchvision distributed zarr".split())))'; then
    echo "skipped: TORCH_PYTHON does not name a Python with cffi, pytest, torchvision, Dask and zarr"
    exit 77
fi
# Unoptimised kernels would take too long over ResNet-18.
unset POCL_EXTRA_BUILD_FLAGS
PYTHON=$TORCH_PYTHON exec sh "${abs_top_srcdir:?}/python/tests/run.sh" bridges "$@"
