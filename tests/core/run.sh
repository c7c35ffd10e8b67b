# shellcheck shell=sh
# shellcheck disable=SC2034 # for the scripts that source this
optimised_tags='small small-in-parts optimised'

# run_core_suite EXCLUDED-TAGS [ARGUMENT...], for the scripts beside this one.
#
# Nearly all the time goes on compiling. So most tests share a process, in which PoCL loads its
# library once, and there it does not compile each kernel again for the size of its work-groups.
run_core_suite() {
    suite=${abs_top_builddir:?}/tests/core/suite
    excluded=$1
    shift
    if [ -n "${CK_RUN_CASE:-}${CK_INCLUDE_TAGS:-}${CK_FORK:-}" ]; then
        CK_EXCLUDE_TAGS=$excluded "$suite" "$@"
    elif CK_EXCLUDE_TAGS="$excluded own-process" CK_FORK=no POCL_WORK_GROUP_SPECIALIZATION=0 \
        "$suite" "$@"; then
        CK_EXCLUDE_TAGS=$excluded CK_INCLUDE_TAGS=own-process "$suite" "$@"
    else
        echo "One failure can cause others, so here is each test in a process of its own."
        CK_EXCLUDE_TAGS=$excluded POCL_WORK_GROUP_SPECIALIZATION=0 "$suite" "$@"
        return 1
    fi
}
