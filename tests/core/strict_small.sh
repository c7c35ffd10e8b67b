#!/bin/sh
# The part of strict.sh that the sanitizers run: the small cases of each kind of kernel.
# shellcheck source=run.sh
. "${abs_top_srcdir:?}/tests/core/run.sh"
export OPENCL_LAYERS="${abs_top_builddir:?}/tests/layer/.libs/strict_gpu.so"
CK_INCLUDE_TAGS='small small-in-parts layer-only' CK_FORK=no \
    run_core_suite 'cpu-only costly own-process' --strict
