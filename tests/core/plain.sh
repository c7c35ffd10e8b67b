#!/bin/sh
# The core's suite on the driver as it is. On a CPU, that runs the kernels' CPU shape.
# shellcheck source=run.sh
. "${abs_top_srcdir:?}/tests/core/run.sh"
run_core_suite layer-only
