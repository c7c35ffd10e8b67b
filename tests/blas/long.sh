#!/bin/sh
# The BLAS suite in both shapes, for PoCL as users have it.
set -e
"${abs_top_builddir:?}/tests/blas/suite"
exec sh "${abs_top_srcdir:?}/tests/blas/strict.sh"
