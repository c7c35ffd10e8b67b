#!/bin/sh
# The core's suite on simulated GPUs, which punish what real ones do.
export OPENCL_LAYERS="${abs_top_builddir:?}/tests/layer/.libs/strict_gpu.so"
export CK_EXCLUDE_TAGS=cpu-only
# Otherwise PoCL compiles every kernel a second time, for speed that is of no use here.
export POCL_WORK_GROUP_SPECIALIZATION=0
exec "$abs_top_builddir/tests/core/suite" --strict
