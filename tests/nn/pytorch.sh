#!/bin/sh
# Compares libdim0-nn with PyTorch, in one process. Arguments go to unittest.
if [ -z "${TORCH_PYTHON:-}" ]; then
    echo "skipped: TORCH_PYTHON does not name a Python with PyTorch, torchvision and safetensors"
    exit 77
fi
# Unoptimised kernels would take too long over ResNet-18.
unset POCL_EXTRA_BUILD_FLAGS
cd "${abs_top_srcdir:?}/tests/nn/pytorch" && exec "$TORCH_PYTHON" -B -m unittest -v "$@"
