#!/bin/sh
# The tests that compare with zarr-python, again with its version 2.
if [ -z "${ZARR2_PYTHON:-}" ]; then
    echo "skipped: ZARR2_PYTHON names no interpreter with zarr-python 2"
    exit 77
fi
if ! "$ZARR2_PYTHON" -c 'import sys, zarr; sys.exit(not zarr.__version__.startswith("2."))'; then
    echo "ZARR2_PYTHON=$ZARR2_PYTHON lacks zarr-python 2"
    exit 1
fi
exec "$ZARR2_PYTHON" -B "${abs_top_srcdir:?}/tests/zarr/suite.py" reading writing.Writing
