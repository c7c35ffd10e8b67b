#!/bin/sh
# The core's suite on simulated GPUs, which punish what real ones do.
# shellcheck source=run.sh
. "${abs_top_srcdir:?}/tests/core/run.sh"
export OPENCL_LAYERS="${abs_top_builddir:?}/tests/layer/.libs/strict_gpu.so"
# Faster kernels are of no use here, and take three times as long to compile.
export POCL_WORK_GROUP_SPECIALIZATION=0 POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable
if [ "${CHECK_THOROUGHLY:-}" = 1 ]; then
    run_core_suite cpu-only --strict
else
    echo "skipped here: the costly cases, which plain.sh runs; CHECK_THOROUGHLY=1 adds them"
    run_core_suite 'cpu-only costly' --strict
fi
