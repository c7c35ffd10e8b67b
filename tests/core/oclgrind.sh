#!/bin/sh
# The GPU shape of every kind of kernel, under Oclgrind's checks for races, bad accesses and
# uninitialised values.
set -eu

# shellcheck source=../support/oclgrind.sh
. "${abs_top_srcdir:?}/tests/support/oclgrind.sh"

suite=$abs_top_builddir/tests/core/suite
status=0
CK_INCLUDE_TAGS=small OCLGRIND_UNINITIALIZED=1 "$suite" 2>"$findings" || status=$?
CK_INCLUDE_TAGS=small-in-parts "$suite" 2>>"$findings" || status=$?
judge_findings "$status"
