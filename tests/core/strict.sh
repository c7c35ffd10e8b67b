#!/bin/sh
# The core's suite on simulated GPUs, which punish what real ones do.
export OPENCL_LAYERS="${abs_top_builddir:?}/tests/layer/.libs/strict_gpu.so"
export CK_EXCLUDE_TAGS=cpu-only
exec "$abs_top_builddir/tests/core/suite" --strict
