#!/bin/sh
# The tests of concurrency, for ThreadSanitizer: on the driver as it is, and on simulated GPUs.
set -eu

tests=${abs_top_builddir:?}/tests
export POCL_WORK_GROUP_SPECIALIZATION=0 TSAN_OPTIONS="halt_on_error=1 ${TSAN_OPTIONS:-}"

# Older ThreadSanitizers cannot place their memory among the random addresses of newer kernels.
fixed=
if setarch -R true 2>/dev/null; then
    fixed='setarch -R'
fi

for name in threads events ranks tasks queues stats 'loop threads' 'loop ranks'; do
    CK_RUN_CASE=$name CK_FORK=no $fixed "$tests/core/suite"
done
for name in asynchrony loops; do
    CK_RUN_CASE=$name $fixed "$tests/layer/core_suite"
done
