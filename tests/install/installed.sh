#!/bin/sh
# Tries an installed dim0 as a user would, from a folder outside the tree and through pkg-config.
# usage: installed.sh PKGCONFIGDIR BINDIR; "make installcheck" also sets the tools' variables.
# shellcheck disable=SC2086 # the tools and their flags hold several words
set -eu

fail() {
    echo "FAIL: installed: $*" >&2
    exit 1
}

pass() {
    echo "PASS: installed: $*"
}

skip() {
    echo "SKIP: installed: $*"
}

[ -f "$1/dim0.pc" ] || fail "$1 has no dim0.pc: run \"make install\" first"
export PKG_CONFIG_PATH="$1"
bindir=$2
version=$($PKG_CONFIG --modversion dim0)
libdir=$($PKG_CONFIG --variable=libdir dim0)
includedir=$($PKG_CONFIG --variable=includedir dim0)
cflags=$($PKG_CONFIG --cflags dim0)
# MPI's own headers are not ours to judge, and its old C++ bindings least of all.
mpi_cflags="$($PKG_CONFIG --cflags-only-I dim0-mpi 2>/dev/null | sed 's/-I/-isystem /g') -DOMPI_SKIP_MPICXX"
strict='-pedantic -Wall -Wextra -Werror'

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$(dirname "$0")"/*consumer.c "$work"
cd "$work"
export DIM0_CACHE_DIR="$work/dim0-cache" POCL_CACHE_DIR="${POCL_CACHE_DIR:-$work/pocl-cache}"

# try_consumer PACKAGE SOURCE HOW LINKER-FLAGS
try_consumer() {
    package_cflags=$($PKG_CONFIG --cflags "$1")
    $CC -std=c11 $strict $package_cflags -o consumer "$2" $4 || fail "no program links $1 $3"
    output=$(./consumer) || fail "a program that links $1 $3 fails"
    expected="$version $((1000 * 1001 * 2001 / 6))"
    [ "$output" = "$expected" ] || fail "with $1 linked $3, '$output' is printed, not '$expected'"
    pass "a program links $1 $3 and runs"
}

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
    cat "$@" | tr '\n' ' ' | grep -oE 'D0_API [^#;(]*\(' |
        sed -n 's/.*[ *]\(d0_[a-z0-9_]*\)($/\1/p' | sort >declared
    $NM -D --defined-only "$libdir/$library.so" | awk '{ print $3 }' | sort >exported
    [ -s declared ] || fail 'the headers declare no function'
    diff declared exported || fail "$library must export the d0_* functions of its headers alone"
    pass "$library exports the d0_* functions of its headers, and nothing else"
}

# static_libs PACKAGE: other projects' libraries stay shared, since Debian's libzip-dev lacks what
# its own static flags name.
static_libs() {
    if [ "$1" = dim0-nn ]; then
        $PKG_CONFIG --libs "$1" && static_libs dim0-blas && static_libs dim0-io
    elif [ "$1" != dim0 ]; then
        $PKG_CONFIG --libs "$1" "$($PKG_CONFIG --print-requires-private "$1" | xargs)"
    fi
    $PKG_CONFIG --static --libs dim0
}

# try_package PACKAGE SOURCE HEADER...
try_package() {
    package=$1 source=$2
    shift 2
    if [ -f "$libdir/lib$package.so" ]; then
        try_exports "$package" "$@"
        try_consumer "$package" "$source" dynamically \
            "$($PKG_CONFIG --libs "$package") -Wl,-rpath,$libdir"
    else
        skip "lib$package.so: not built"
    fi
    if [ -f "$libdir/lib$package.a" ]; then
        try_consumer "$package" "$source" statically \
            "$(static_libs "$package" | sed -E 's/-l(dim0[-a-z]*)/-l:lib\1.a/g')"
    else
        skip "lib$package.a: not built"
    fi
}

try_headers C11 "$CC -std=c11 -x c"
if [ -n "$CXX" ]; then
    try_headers C++17 "$CXX -std=c++17 -x c++"
else
    skip 'the headers as C++17: no compiler'
fi

set --
for header in "$includedir"/dim0/*.h; do
    case ${header##*/} in
    io.h | blas*.h | nn.h | mpi.h) ;;
    *) set -- "$@" "$header" ;;
    esac
done
try_package dim0 consumer.c "$@"
try_package dim0-blas blas_consumer.c "$includedir"/dim0/blas*.h
try_package dim0-nn nn_consumer.c "$includedir"/dim0/nn/*.h
try_package dim0-mpi mpi_consumer.c "$includedir"/dim0/mpi.h

if [ ! -f "$PKG_CONFIG_PATH/dim0-io.pc" ]; then
    skip 'libdim0-io and the dim0 command: not built'
    exit
fi
try_package dim0-io io_consumer.c "$includedir/dim0/io.h"

"$bindir/dim0" devices >listing || fail 'the dim0 command fails'
[ -s listing ] || fail 'the dim0 command lists no device'
pass 'the dim0 command runs'
