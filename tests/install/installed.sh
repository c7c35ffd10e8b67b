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
strict='-pedantic -Wall -Wextra -Werror'

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$(dirname "$0")/consumer.c" "$work"
cd "$work"
export DIM0_CACHE_DIR="$work/dim0-cache" POCL_CACHE_DIR="${POCL_CACHE_DIR:-$work/pocl-cache}"

# try_consumer HOW LINKER-FLAGS
try_consumer() {
    $CC -std=c11 $strict $cflags -o consumer consumer.c $2 || fail "no program links $1"
    output=$(./consumer) || fail "a program linked $1 fails"
    expected="$version $((1000 * 1001 * 2001 / 6))"
    [ "$output" = "$expected" ] || fail "a program linked $1 prints '$output', not '$expected'"
    pass "a program links $1 and runs"
}

# try_headers LANGUAGE COMPILER
try_headers() {
    for header in "$includedir"/dim0/*.h; do
        name=dim0/${header##*/}
        printf '#include <%s>\n#include <%s>\n' "$name" "$name" |
            $2 $strict $cflags $OPENCL_CFLAGS -fsyntax-only - || fail "$name is not $1 by itself"
    done
    pass "each header is $1 by itself"
}

try_exports() {
    cat "$includedir"/dim0/*.h | tr '\n' ' ' | grep -oE 'D0_API [^#;(]*\(' |
        sed -n 's/.*[ *]\(d0_[a-z0-9_]*\)($/\1/p' | sort >declared
    $NM -D --defined-only "$libdir/libdim0.so" | awk '{ print $3 }' | sort >exported
    [ -s declared ] || fail 'the headers declare no function'
    diff declared exported || fail 'the library must export the d0_* functions of its headers alone'
    pass 'the library exports the d0_* functions of its headers, and nothing else'
}

try_headers C11 "$CC -std=c11 -x c"
if [ -n "$CXX" ]; then
    try_headers C++17 "$CXX -std=c++17 -x c++"
else
    skip 'the headers as C++17: no compiler'
fi

if [ -f "$libdir/libdim0.so" ]; then
    try_exports
    try_consumer dynamically "$($PKG_CONFIG --libs dim0) -Wl,-rpath,$libdir"
else
    skip 'the shared library: not built'
fi

if [ -f "$libdir/libdim0.a" ]; then
    try_consumer statically "$($PKG_CONFIG --static --libs dim0 | sed 's/-ldim0/-l:libdim0.a/')"
else
    skip 'the static library: not built'
fi

"$bindir/dim0" devices >listing || fail 'the dim0 command fails'
[ -s listing ] || fail 'the dim0 command lists no device'
pass 'the dim0 command runs'
