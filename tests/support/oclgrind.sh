# shellcheck shell=sh
# Sourced by tests that run under Oclgrind. They append standard error to $findings, and end with
# judge_findings.

if [ ! -f "${OCLGRIND_ICD:-}" ]; then
    echo "skipped: configure did not find Oclgrind"
    exit 77
fi

OCL_ICD_VENDORS=$(mktemp -d "${abs_top_builddir:?}/tests/scratch/oclgrind-XXXXXX")
echo "$OCLGRIND_ICD" >"$OCL_ICD_VENDORS/oclgrind.icd"
findings=$OCL_ICD_VENDORS/findings

# Oclgrind is not thread-safe, so the layer makes its calls one at a time.
export OPENCL_LAYERS="$abs_top_builddir/tests/layer/.libs/strict_gpu.so" STRICT_GPU_SERIAL=1
export OCL_ICD_VENDORS OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1 DIM0_KERNEL_SHAPE=gpu

# Exits with the given status, or with 1 if there are findings, since Oclgrind leaves the status
# alone. Its compiler counts on standard error the loops that it would not unroll.
judge_findings() {
    ! grep -v -m 300 '^[0-9]* warnings* generated\.$' "$findings" || exit 1
    exit "$1"
}
