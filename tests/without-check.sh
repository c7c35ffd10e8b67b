#!/bin/sh
# Stands in for the library's tests where they cannot be built, so that their absence shows.
echo "skipped: configure did not find Check (Debian: check), which the library's tests need"
exit 77
