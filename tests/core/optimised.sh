#!/bin/sh
# Every kind of kernel in its CPU shape, optimised as it is outside the tests.
# shellcheck source=run.sh
. "${abs_top_srcdir:?}/tests/core/run.sh"
unset POCL_EXTRA_BUILD_FLAGS
CK_INCLUDE_TAGS=$optimised_tags CK_FORK=no run_core_suite layer-only
