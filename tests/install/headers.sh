#!/bin/sh
# The installed headers stand alone, name the release, and declare all that the libraries export.
# shellcheck disable=SC2086 # the tools and their flags hold several words
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"

cflags=$($PKG_CONFIG --cflags dim0)
# MPI's own headers are not ours to judge.
mpi_cflags=$($PKG_CONFIG --cflags dim0-mpi 2>/dev/null | sed -E 's/(^| )-I/ -isystem /g')

# try_headers LANGUAGE COMPILER
try_headers() {
    for header in "$includedir"/dim0/*.h "$includedir"/dim0/nn/*.h; do
        [ -f "$header" ] || continue
        name=${header#"$includedir"/} own_cflags=
        [ "$name" != dim0/mpi.h ] || own_cflags=$mpi_cflags
        printf '#include <%s>\n#include <%s>\n' "$name" "$name" |
            $2 $strict $cflags $OPENCL_CFLAGS $own_cflags -fsyntax-only - ||
            fail "$name is not $1 by itself"
    done
    pass "each header is $1 by itself"
}

# try_exports PACKAGE HEADER...
try_exports() {
    library=lib$1
    shift
    if [ ! -f "$libdir/$library.so" ]; then
        skip "the exports of $library.so: not built"
        return
    fi
    cat "$@" | tr '\n' ' ' | grep -oE 'D0_API [^#;(]*\(' |
        sed -n 's/.*[ *]\(d0_[a-z0-9_]*\)($/\1/p' | sort >declared
    $NM -D --defined-only "$libdir/$library.so" | awk '{ print $3 }' | sort >exported
    [ -s declared ] || fail 'the headers declare no function'
    diff declared exported || fail "$library must export the d0_* functions of its headers alone"
    pass "$library exports the d0_* functions of its headers, and nothing else"
}

try_headers C11 "$CC -std=c11 -x c"
if [ -n "$CXX" ]; then
    try_headers C++17 "$CXX -std=c++17 -x c++"
else
    skip 'the headers as C++17: no compiler'
fi

named=$(printf '#include <dim0/base.h>\nD0_VERSION_MAJOR D0_VERSION_MINOR D0_VERSION_PATCH\n' |
    $CC -E -P $cflags - | tail -n 1 | tr ' ' .)
[ "$named" = "$version" ] || fail "base.h names the release $named, and configure $version"
pass 'base.h names the release'

set --
for header in "$includedir"/dim0/*.h; do
    case ${header##*/} in
    io.h | blas*.h | nn.h | mpi.h) ;;
    *) set -- "$@" "$header" ;;
    esac
done
try_exports dim0 "$@"
try_exports dim0-io "$includedir"/dim0/io.h
try_exports dim0-blas "$includedir"/dim0/blas*.h
try_exports dim0-nn "$includedir"/dim0/nn/*.h
try_exports dim0-mpi "$includedir"/dim0/mpi.h
