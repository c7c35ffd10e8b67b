#!/bin/sh
# Automake has no rule to run a program that is not in TESTS, but has one for any script.
exec "${abs_top_builddir:?}/tests/balance/suite"
