#!/bin/sh
# The core's suite with no layer. On a CPU, that runs the kernels' CPU shape.
# shellcheck source=run.sh
. "${abs_top_srcdir:?}/tests/core/run.sh"
case ${POCL_EXTRA_BUILD_FLAGS:-} in
*-cl-opt-disable*) run_core_suite 'layer-only optimised' ;; # optimised.sh has those
*) run_core_suite layer-only ;;
esac
