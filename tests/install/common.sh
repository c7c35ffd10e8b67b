# shellcheck shell=sh
# Sourced by each test of an installed dim0, which it leaves in a folder outside the tree.
# "make installcheck" sets PKGCONFIGDIR, BINDIR and the tools' variables.
# shellcheck disable=SC2034 # for the scripts that source it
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

# consumer_of PACKAGE: consumer.c for dim0, io_consumer.c for dim0-io, and so on.
consumer_of() {
    echo "$1-consumer.c" | sed 's/^dim0-//; s/-/_/'
}

# expect_sum WHAT COMMAND...: every consumer prints the same line, once a run.
expect_sum() {
    what=$1 expected="$version $((1000 * 1001 * 2001 / 6))"
    shift
    "$@" >output || fail "$what: it fails"
    [ "$(uniq output)" = "$expected" ] || fail "$what: '$(cat output)' is printed, not '$expected'"
    pass "$what"
}

[ -f "${PKGCONFIGDIR:?}/dim0.pc" ] || fail "$PKGCONFIGDIR has no dim0.pc: run \"make install\" first"
export PKG_CONFIG_PATH="$PKGCONFIGDIR${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
version=$($PKG_CONFIG --modversion dim0)
libdir=$($PKG_CONFIG --variable=libdir dim0)
includedir=$($PKG_CONFIG --variable=includedir dim0)
strict='-pedantic -Wall -Wextra -Werror'

packages=
for package in dim0 dim0-io dim0-blas dim0-nn dim0-mpi; do
    [ ! -f "$PKGCONFIGDIR/$package.pc" ] || packages="$packages $package"
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
here=$(cd "$(dirname "$0")" && pwd)
cp "$here"/*.c "$here/CMakeLists.txt" "$work"
cd "$work"
