#!/bin/sh
# The tests on other drivers than the system's.
set -eu

usage() {
    cat <<'END'
usage: run.sh [--bits | --core] [CONFIGURATION...]

Run it in the build folder, after `make vendor-tests`. Without a configuration it runs them all.

  pocl      the system's PoCL: the tests of same bits alone, since `make check` runs the rest
  pocl7     PoCL 7
  intel     Intel's CPU runtime
  mixed     the system's PoCL and Intel's runtime, taking turns as the devices of each runtime

  --bits    only the tests of same bits: sums against the host's, and shared state
  --core    only the core's suite

POCL7_PREFIX and INTEL_PREFIX name folders that hold a driver, as lib/ and etc/OpenCL/vendors/.
Without them, micromamba installs the drivers from conda-forge under tests/vendors/installed.
CK_RUN_CASE picks one case. The exit status is 77 if every configuration was skipped.
END
}

# find_prefix VARIABLE GIVEN-VALUE PACKAGE sets $prefix, or says why the configuration is skipped.
find_prefix() {
    prefix=$2
    [ -z "$prefix" ] || return 0
    prefix=$abs_top_builddir/tests/vendors/installed/${3%%=*}
    [ ! -f "$prefix/is-complete" ] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "skipped: $configuration: set $1, or install micromamba"
        exit 77
    fi
    echo "Installing $3 in $prefix"
    rm -rf "$prefix"
    if ! micromamba create --quiet --yes --prefix "$prefix" --override-channels \
        --channel conda-forge "$3"; then
        echo "skipped: $configuration: micromamba could not install $3"
        exit 77
    fi
    touch "$prefix/is-complete"
}

# These drivers need a newer C++ library than the one that the system's libraries would load first.
use_prefix() {
    if ! cp "$prefix"/etc/OpenCL/vendors/*.icd "$OCL_ICD_VENDORS"; then
        echo "$prefix holds no OpenCL driver" >&2
        exit 1
    fi
    prefix=$(cd "$prefix" && pwd)
    if [ -f "$prefix/lib/libstdc++.so.6" ]; then
        export LD_PRELOAD="${LD_PRELOAD:+$LD_PRELOAD }$prefix/lib/libstdc++.so.6"
    fi
}

use_pocl() {
    if ! cp /etc/OpenCL/vendors/pocl*.icd "$OCL_ICD_VENDORS" 2>/dev/null; then
        echo "skipped: $configuration: the system has no PoCL"
        exit 77
    fi
}

use_pocl7() {
    find_prefix POCL7_PREFIX "${POCL7_PREFIX:-}" pocl-cpu=7
    use_prefix
}

use_intel() {
    find_prefix INTEL_PREFIX "${INTEL_PREFIX:-}" intel-opencl-rt
    use_prefix
    export LD_LIBRARY_PATH="$prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
}

# Most tests share a process, since loading a driver takes longer than they do.
run_core() {
    suite=$abs_top_builddir/tests/vendors/core_suite
    excluded=layer-only
    case $CHECK_DRIVERS in *intel*)
        echo "skipped: the cases that set PoCL's variables"
        excluded="$excluded pocl-only"
        ;;
    esac
    if [ "$configuration" = mixed ]; then
        echo "skipped: the cases that need exp and its kin to agree between devices"
        excluded="$excluded like-devices"
    fi
    if [ -n "${CK_RUN_CASE:-}${CK_INCLUDE_TAGS:-}${CK_FORK:-}" ]; then
        CK_EXCLUDE_TAGS=$excluded "$suite"
        return
    fi
    shared_status=0
    CK_EXCLUDE_TAGS="$excluded own-process" CK_FORK=no "$suite" || shared_status=1
    CK_EXCLUDE_TAGS=$excluded CK_INCLUDE_TAGS=own-process "$suite" && return "$shared_status"
}

# Call it in a subshell.
run_configuration() {
    export CHECK_DRIVERS="$configuration"
    [ "$configuration" != mixed ] || CHECK_DRIVERS='pocl intel'
    mkdir -p "$abs_top_builddir/tests/scratch"
    OCL_ICD_VENDORS=$(mktemp -d "$abs_top_builddir/tests/scratch/drivers-XXXXXX") || exit 1
    export OCL_ICD_VENDORS
    case $configuration in
    pocl) use_pocl ;;
    pocl7) use_pocl7 ;;
    intel) use_intel ;;
    mixed)
        use_pocl
        use_intel
        ;;
    esac
    # The drivers are left as users have them, since faults hide in their optimisers.
    export CHECK_THOROUGHLY=1
    # shellcheck source=../support/environment.sh
    . "$abs_top_srcdir/tests/support/environment.sh"
    status=0
    if [ "$parts" != --core ]; then
        "$abs_top_builddir/tests/vendors/same_bits" || status=1
    fi
    if [ "$parts" = --core ] || { [ "$parts" = both ] && [ "$configuration" != pocl ]; }; then
        run_core || status=1
    fi
    exit "$status"
}

parts=both
configurations=
for argument in "$@"; do
    case $argument in
    -h | --help)
        usage
        exit 0
        ;;
    --bits | --core) parts=$argument ;;
    pocl | pocl7 | intel | mixed) configurations="$configurations $argument" ;;
    *)
        echo "run.sh: '$argument' is no option or configuration" >&2
        usage >&2
        exit 2
        ;;
    esac
done

abs_top_builddir=${abs_top_builddir:-$PWD}
abs_top_srcdir=$(cd "$(dirname "$0")/../.." && pwd)
if [ ! -x "$abs_top_builddir/tests/vendors/core_suite" ]; then
    echo "run.sh: $abs_top_builddir is not a build folder in which 'make vendor-tests' has run" >&2
    exit 2
fi

verdict=77
summary=
for configuration in ${configurations:-pocl pocl7 intel mixed}; do
    echo "==== $configuration"
    outcome=0
    (run_configuration) || outcome=$?
    case $outcome in
    0) word=PASS && [ "$verdict" = 1 ] || verdict=0 ;;
    77) word=SKIP ;;
    *) word=FAIL verdict=1 ;;
    esac
    summary="$summary$word: $configuration
"
done
printf %s "$summary"
exit "$verdict"
