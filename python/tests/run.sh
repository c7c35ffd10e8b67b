#!/bin/sh
# Runs pytest on the package in this build: on its arguments, or the tests that need only NumPy.
if [ "${CAN_TEST_PACKAGE:?}" != yes ]; then
    echo "skipped: configure was asked whether it can test the package, and said $CAN_TEST_PACKAGE"
    exit 77
fi
cd "${abs_top_srcdir:?}/python/tests" || exit
[ $# -gt 0 ] || set -- test_*.py
export PYTHONPATH="${abs_top_builddir:?}/python"
exec "${PYTHON:?}" -B -m pytest -q "$@"
