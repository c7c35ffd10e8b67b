#!/bin/sh
# The BLAS suite in float32 on simulated GPUs: the GPU shape, with CLBlast. One process, since
# CLBlast takes long to load its programs even from PoCL's cache.
export OPENCL_LAYERS="${abs_top_builddir:?}/tests/layer/.libs/strict_gpu.so"
CK_FORK=no CK_EXCLUDE_TAGS='cpu-only float64' exec "$abs_top_builddir/tests/blas/suite"
