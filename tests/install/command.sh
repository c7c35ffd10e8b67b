#!/bin/sh
# The installed dim0 command finds its libraries.
# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"

if [ ! -f "$PKGCONFIGDIR/dim0-io.pc" ]; then
    skip 'the dim0 command: not built'
    exit
fi
"${BINDIR:?}/dim0" devices >listing || fail 'the dim0 command fails'
[ -s listing ] || fail 'the dim0 command lists no device'
pass 'the dim0 command runs'
