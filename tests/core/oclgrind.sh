#!/bin/sh
# The GPU shape of every kind of kernel, under Oclgrind's checks for races, bad accesses and
# uninitialised values.
set -eu

if [ ! -f "${OCLGRIND_ICD:-}" ]; then
    echo "skipped: configure did not find Oclgrind"
    exit 77
fi

folder=$(mktemp -d "${abs_top_builddir:?}/tests/scratch/oclgrind-XXXXXX")
echo "$OCLGRIND_ICD" >"$folder/oclgrind.icd"
export OCL_ICD_VENDORS="$folder"

# Oclgrind is not thread-safe, so the layer makes its calls one at a time.
export OPENCL_LAYERS="$abs_top_builddir/tests/layer/.libs/strict_gpu.so" STRICT_GPU_SERIAL=1
export OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1 DIM0_KERNEL_SHAPE=gpu

suite=$abs_top_builddir/tests/core/suite
status=0
CK_INCLUDE_TAGS=small OCLGRIND_UNINITIALIZED=1 "$suite" 2>"$folder/findings" || status=$?
CK_INCLUDE_TAGS=small-in-parts "$suite" 2>>"$folder/findings" || status=$?

# Oclgrind reports on standard error, and leaves the exit status alone. Its compiler counts there
# the loops that it would not unroll.
if grep -v -m 300 '^[0-9]* warnings* generated\.$' "$folder/findings"; then
    status=1
fi
exit "$status"
