#!/bin/sh
# The core's suite with no layer. On a CPU, that runs the kernels' CPU shape.
# shellcheck source=run.sh
. "${abs_top_srcdir:?}/tests/core/run.sh"
case ${POCL_EXTRA_BUILD_FLAGS:-}:${CK_RUN_CASE:-}${CK_INCLUDE_TAGS:-} in
*-cl-opt-disable:)
    # The test of grids is about PoCL's choice among a kernel's specialised versions.
    unset POCL_WORK_GROUP_SPECIALIZATION
    echo "skipped here: the cases that optimised.sh runs"
    run_core_suite "layer-only $optimised_tags"
    ;;
*-cl-opt-disable:*) run_core_suite 'layer-only optimised' ;;
*) run_core_suite layer-only ;;
esac
