#!/bin/sh
# Programs built with pkg-config's flags: linked either way, as C++, and as a plug-in.
# shellcheck disable=SC2086 # the tools and their flags hold several words
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"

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

# build COMPILER OUTPUT LINKER-FLAGS
build() {
    $1 $strict $cflags -o "$2" "$(consumer_of "$package")" $3 || fail "$2 cannot link $package"
}

$CC -std=c11 -D_GNU_SOURCE $strict -pthread -o unloading unloading.c -ldl

for package in $packages; do
    cflags=$($PKG_CONFIG --cflags "$package")
    if [ -f "$libdir/lib$package.so" ]; then
        libs="$($PKG_CONFIG --libs "$package") -Wl,-rpath,$libdir"
        build "$CC -std=c11" shared "$libs"
        expect_sum "a program links $package dynamically" ./shared
        build "$CC -std=c11 -fPIC -shared" module.so "$libs"
        expect_sum "a plug-in with $package is loaded, run and unloaded repeatedly" \
            ./unloading ./module.so
        if [ -n "$CXX" ]; then
            build "$CXX -std=c++17 -x c++" cxx "$libs"
            expect_sum "a C++ program links $package" ./cxx
        else
            skip "$package from C++: no compiler"
        fi
    else
        skip "lib$package.so: not built"
    fi
    if [ -f "$libdir/lib$package.a" ]; then
        build "$CC -std=c11" static \
            "$(static_libs "$package" | sed -E 's/-l(dim0[-a-z]*)/-l:lib\1.a/g')"
        expect_sum "a program links $package statically" ./static
    else
        skip "lib$package.a: not built"
    fi
done
