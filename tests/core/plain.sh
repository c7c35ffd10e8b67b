#!/bin/sh
# The core's suite with no layer. On a CPU, that runs the kernels' CPU shape.
# shellcheck source=run.sh
. "${abs_top_srcdir:?}/tests/core/run.sh"
run_core_suite layer-only
