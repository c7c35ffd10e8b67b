#!/bin/sh
# The networks' kernels in the GPU shape, under Oclgrind's checks for races and bad accesses.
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
export OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1 OCLGRIND_COMPUTE_UNITS=1 DIM0_KERNEL_SHAPE=gpu

status=0
CK_FORK=no CK_INCLUDE_TAGS=small "$abs_top_builddir/tests/nn/image_tiles" 2>"$folder/findings" ||
    status=$?
"$abs_top_builddir/tests/gpu_code/networks" layers 2>>"$folder/findings" || status=$?

# As in tests/core/oclgrind.sh.
if grep -v -m 300 '^[0-9]* warnings* generated\.$' "$folder/findings"; then
    status=1
fi
exit "$status"
