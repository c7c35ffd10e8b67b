#!/bin/sh
# The networks' kernels in the GPU shape, under Oclgrind's checks for races and bad accesses.
set -eu

# shellcheck source=../support/oclgrind.sh
. "${abs_top_srcdir:?}/tests/support/oclgrind.sh"
export OCLGRIND_COMPUTE_UNITS=1

status=0
CK_FORK=no CK_INCLUDE_TAGS=small "$abs_top_builddir/tests/nn/image_tiles" 2>"$findings" ||
    status=$?
"$abs_top_builddir/tests/gpu_code/networks" layers 2>>"$findings" || status=$?
judge_findings "$status"
