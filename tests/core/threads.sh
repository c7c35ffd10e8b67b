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

# The longest case goes beside the others.
CK_RUN_CASE=loops $fixed "$tests/layer/core_suite" &
status=0
for name in threads events ranks tasks queues stats 'loop threads' 'loop ranks'; do
    CK_RUN_CASE=$name CK_FORK=no $fixed "$tests/core/suite" || status=1
done
CK_RUN_CASE=asynchrony $fixed "$tests/layer/core_suite" || status=1
wait $! && exit "$status"
