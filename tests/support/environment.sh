# shellcheck shell=sh
# Sourced before every test, so that no test depends on the user's settings or caches.
: "${abs_top_builddir:?}" "${abs_top_srcdir:?}"
export abs_top_builddir abs_top_srcdir
test_scratch=$abs_top_builddir/tests/scratch

for test_variable in $(env | sed -n 's/^\(DIM0_[A-Za-z0-9_]*\)=.*/\1/p'); do
    unset "$test_variable"
done

# A caller who exports POCL_CACHE_DIR keeps compiled kernels from one build to the next.
export POCL_CACHE_DIR="${POCL_CACHE_DIR:-$test_scratch/pocl-cache}"
export DIM0_CACHE_DIR="$test_scratch/dim0-cache"
mkdir -p "$POCL_CACHE_DIR"

# PoCL's handler would hide a division by zero in host code too.
export POCL_SIGFPE_HANDLER=0

# PoCL's LLVM replaces the signal stack that ASan frees when a thread ends, and LSan misreads the
# thread-local storage of libraries that are loaded late. Names in stack traces would take a third
# of each process's time, as LSan matches PoCL's leaks: ASAN_OPTIONS=symbolize=1 brings them back.
export ASAN_OPTIONS="use_sigaltstack=0:intercept_tls_get_addr=0:symbolize=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}"
export LSAN_OPTIONS="suppressions=$abs_top_srcdir/tests/support/leaks.supp:print_suppressions=0${LSAN_OPTIONS:+:$LSAN_OPTIONS}"

# Most of the tests' time would go on compiling kernels, so "make check" has PoCL compile each once,
# unoptimised and with fewer built-ins to read. CHECK_OPTIMISED=1 optimises them.
# CHECK_THOROUGHLY=1 leaves PoCL as users have it, and so do the other targets.
case ${CHECK_THOROUGHLY:-0}:${test_target:-.log} in
0:*/test_first.log) ;; # so that one test always meets PoCL as it is
0:*.log | 0:check-threads)
    if [ "${CHECK_OPTIMISED:-}" != 1 ]; then
        export POCL_WORK_GROUP_SPECIALIZATION=0 POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable
    fi
    test_script=$abs_top_srcdir/tests/support/lean-pocl.sh
    test_pocl=$POCL_CACHE_DIR/lean-$(cksum <"$test_script" | cut -d ' ' -f 1)
    if [ -z "${OCL_ICD_VENDORS:-}" ] &&
        flock "$test_pocl.lock" sh "$test_script" "$test_pocl" 2>/dev/null; then
        export OCL_ICD_VENDORS="$test_pocl/vendors"
    fi
    ;;
esac
mkdir -p "$DIM0_CACHE_DIR"

if [ -z "${OCL_ICD_VENDORS:-}" ]; then
    for test_driver in /etc/OpenCL/vendors/pocl*.icd; do
        [ -f "$test_driver" ] || continue
        mkdir -p "$test_scratch/vendors"
        # Renamed into place, since other tests may be reading it.
        cp "$test_driver" "$test_scratch/vendors/pocl.$$"
        mv -f "$test_scratch/vendors/pocl.$$" "$test_scratch/vendors/pocl.icd"
        export OCL_ICD_VENDORS="$test_scratch/vendors"
    done
fi
