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
mkdir -p "$POCL_CACHE_DIR" "$DIM0_CACHE_DIR"

# PoCL's handler would hide a division by zero in host code too.
export POCL_SIGFPE_HANDLER=0

# PoCL's LLVM replaces the signal stack that ASan frees when a thread ends, and LSan misreads the
# thread-local storage of libraries that are loaded late.
export ASAN_OPTIONS="use_sigaltstack=0:intercept_tls_get_addr=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}"
export LSAN_OPTIONS="suppressions=$abs_top_srcdir/tests/support/leaks.supp:print_suppressions=0${LSAN_OPTIONS:+:$LSAN_OPTIONS}"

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
