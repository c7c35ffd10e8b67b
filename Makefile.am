ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -I$(srcdir)/include -D_GNU_SOURCE $(OPENCL_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra

lib_LTLIBRARIES =
check_LTLIBRARIES =
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST =

include lib/local.mk
include tools/local.mk
include examples/local.mk
include bench/local.mk
include tests/local.mk
include tests/layer/local.mk
