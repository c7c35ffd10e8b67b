## One makefile for the whole tree. Each folder's local.mk appends to the variables declared here.
ACLOCAL_AMFLAGS = -I m4

## Host arithmetic is not contracted, so that it rounds as the kernels do.
AM_CPPFLAGS = -I$(srcdir)/include -D_GNU_SOURCE $(OPENCL_CFLAGS)
AM_CFLAGS = -std=c11 -ffp-contract=off $(PTHREAD_FLAGS) $(WARNING_FLAGS) $(SANITIZER_FLAGS)
AM_CXXFLAGS = -std=c++17 -pedantic $(PTHREAD_FLAGS) $(WARNING_FLAGS) $(SANITIZER_FLAGS)

lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
TESTS =
further_tests =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE bootstrap docs .ci .clang-format .clang-tidy mypy.ini ruff.toml

pkgconfig_DATA = dim0.pc

TEST_EXTENSIONS = .sh .py
SH_LOG_COMPILER = $(SHELL)
if HAVE_NUMPY
PY_LOG_COMPILER = $(PYTHON) -B
else
PY_LOG_COMPILER = $(SHELL) -c 'echo "skipped: configure found no Python with NumPy"; exit 77'
endif

EXTRA_DIST += tests/without-check.sh
if !HAVE_CHECK
TESTS += tests/without-check.sh
endif

include lib/local.mk
if HAVE_IO
include lib/io/local.mk
endif
include tools/local.mk
include examples/local.mk
include bench/local.mk
include tests/local.mk
include tests/layer/local.mk
include tests/balance/local.mk
include tests/failure/local.mk
include tests/gpu_code/local.mk
include tests/launches/local.mk
include tests/vendors/local.mk
if HAVE_IO
include tests/io/local.mk
include tests/zarr/local.mk
endif
include tests/programs/local.mk
include tests/install/local.mk

.PHONY: check-further check-long check-long-io lint format fuzz

## These would take "make check" past five minutes on two cores.
check-further:
	$(MAKE) $(AM_MAKEFLAGS) check TESTS='$(further_tests)'

check-long: check-long-core check-long-seams $(long_io_check) check-long-programs $(long_zarr_tests)

## clang-tidy gets one set of flags for every file. LINTERS picks some: see .ci/lint --help.
lint: $(BUILT_SOURCES)
	$(srcdir)/.ci/lint $(LINTERS) -- $(DEFS) -I. -I$(srcdir)/lib $(HARNESS_CPPFLAGS) $(CPPFLAGS) \
	    -I$(srcdir)/lib/io $(IO_DEPS_CFLAGS) $(HARNESS_CFLAGS)

format:
	$(srcdir)/.ci/lint reformat
