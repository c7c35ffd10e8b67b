#!/bin/sh
# The BLAS suite on simulated GPUs: the GPU shape, with CLBlast. One process, since CLBlast takes
# long to load its programs even from PoCL's cache.
export OPENCL_LAYERS="${abs_top_builddir:?}/tests/layer/.libs/strict_gpu.so"
export POCL_DEVICES='pthread pthread' STRICT_GPU_CHECK_AT_EXIT=1
export POCL_MAX_PTHREAD_COUNT=8 # so that kernels overlap, even on two cores
export CK_FORK=no CK_EXCLUDE_TAGS='cpu-only slow'
[ "${CHECK_THOROUGHLY:-0}" = 0 ] || CK_EXCLUDE_TAGS=cpu-only
exec "$abs_top_builddir/tests/blas/suite"
