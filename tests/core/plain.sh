#!/bin/sh
# The core's suite on the driver as it is. On a CPU, that runs the kernels' CPU shape.
export CK_EXCLUDE_TAGS=layer-only
exec "${abs_top_builddir:?}/tests/core/suite"
