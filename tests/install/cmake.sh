#!/bin/sh
# Programs built by CMake, against a copy of the install in another place.
# shellcheck disable=SC2086 # the list holds several words
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"

if ! command -v cmake >/dev/null; then
    skip 'find_package(dim0): no cmake'
    exit
fi
moved=$(pwd -P)/moved
mkdir -p "$moved$libdir/cmake" "$moved$includedir"
cp -P "$libdir"/libdim0* "$moved$libdir"
cp -R "$libdir/cmake/dim0" "$moved$libdir/cmake"
cp -R "$includedir/dim0" "$moved$includedir"
components=$(echo $packages | sed 's/dim0-//g; s/ /;/g')

# build SOURCE-FOLDER BUILD-FOLDER CMAKE-ARGUMENT...
build() (
    unset MAKEFLAGS # whose variables are not for CMake's make
    from=$1 to=$2
    shift 2
    { cmake -S "$from" -B "$to" -DCMAKE_PREFIX_PATH="$moved$libdir/cmake" "$@" &&
        cmake --build "$to"; } >log 2>&1 || { cat log && fail "CMake cannot build $to"; }
)

# try_kind KIND SUFFIX CMAKE-ARGUMENT...
try_kind() {
    kind=$1 suffix=$2
    shift 2
    if [ ! -f "$libdir/libdim0.$suffix" ]; then
        skip "CMake with $kind libraries: not built"
        return
    fi
    build . "$kind" -DROOT="$moved" -DRELEASE="$version" -DCOMPONENTS="$components" \
        -DSUFFIX="$suffix" "$@"
    for package in $packages; do
        expect_sum "CMake links the $kind dim0::${package#dim0-}" "$kind/use_${package#dim0-}"
    done
}

try_kind shared so
try_kind static a -Ddim0_USE_STATIC_LIBS=ON

if [ -f "$PKGCONFIGDIR/dim0-io.pc" ]; then
    mkdir manual
    sed -n '/^cmake_minimum_required/,/^target_link_libraries/p' "$here/../../docs/installing.md" \
        >manual/CMakeLists.txt
    cp io_consumer.c manual/program.c
    build manual manual/build
    expect_sum "the manual's CMake project" manual/build/program
else
    skip "the manual's CMake project: it needs libdim0-io"
fi
