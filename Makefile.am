## One makefile for the whole tree. Each folder's local.mk appends to the variables declared here.
ACLOCAL_AMFLAGS = -I m4

## Host arithmetic is not contracted, so that it rounds as the kernels do.
AM_CPPFLAGS = -I$(srcdir)/include -D_GNU_SOURCE $(OPENCL_CFLAGS)
AM_CFLAGS = -std=c11 -ffp-contract=off $(PTHREAD_FLAGS) $(WARNING_FLAGS) $(SANITIZER_FLAGS)
AM_CXXFLAGS = -std=c++17 -pedantic $(PTHREAD_FLAGS) $(WARNING_FLAGS) $(SANITIZER_FLAGS)
LIBRARY_LDFLAGS = $(AM_LDFLAGS) -no-undefined $(NODELETE_FLAGS)

lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
check_DATA =
TESTS =
further_tests =
## The longest starts first, so that the others run beside it.
training_tests = $(pytorch_tests)
long_training_tests =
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
include lib/addon/local.mk
if HAVE_IO
include lib/io/local.mk
endif
if HAVE_BLAS
include lib/blas/local.mk
endif
if HAVE_NN
include lib/nn/local.mk
endif
if HAVE_MPI
include lib/mpi/local.mk
endif
include cmake/local.mk
include tools/local.mk
include examples/local.mk
include bench/local.mk
include python/local.mk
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
if HAVE_BLAS
include tests/blas/local.mk
endif
if HAVE_NN
include tests/nn/local.mk
endif
include tests/programs/local.mk
include tests/mpi/local.mk
include tests/install/local.mk
include tests/abi/local.mk
include tests/manual/local.mk
include tests/soak/local.mk
include docs/local.mk

## Make does not track flags. These objects use what configure found, which a later run may change.
configured_objects = lib/base/libdim0_la-error.lo $(tools_libcommon_la_OBJECTS) \
	$(tools_dim0_OBJECTS) $(bench_bench_OBJECTS) $(tests_core_suite_OBJECTS)
$(configured_objects): findings.stamp
findings.stamp: Makefile
	@echo $(DEFS) $(WITH_MPI_CPPFLAGS) | cmp -s - $@ || echo $(DEFS) $(WITH_MPI_CPPFLAGS) >$@
CLEANFILES += findings.stamp

## Automake writes the rule that runs a program only if TESTS may name it.
if NEVER
TESTS += $(further_tests) $(training_tests) $(long_training_tests) $(mpi_tests) $(slurm_tests) \
	python/tests/installing.py
endif

.PHONY: check-further check-training check-long-training check-long check-long-io lint format fuzz

## These would take "make check" past five minutes on two cores.
check-further:
	$(MAKE) $(AM_MAKEFLAGS) check TESTS='$(further_tests)'

## BLAS and networks in the GPU shape, where CLBlast takes long to compile, and beside PyTorch.
check-training:
	TORCH_PYTHON='$(TORCH_PYTHON)' $(MAKE) $(AM_MAKEFLAGS) check TESTS='$(training_tests)'

check-long-training:
	TORCH_PYTHON='$(TORCH_PYTHON)' CHECK_THOROUGHLY=1 \
	    $(MAKE) $(AM_MAKEFLAGS) check TESTS='$(long_training_tests)'

check-long: check-long-core check-long-seams $(long_io_check) check-long-programs \
	$(long_zarr_tests) check-long-training

## clang-tidy gets one set of flags for every file. LINTERS picks some: see .ci/lint --help.
lint: $(BUILT_SOURCES)
	$(srcdir)/.ci/lint $(LINTERS) -- $(DEFS) -I. -I$(srcdir)/lib $(HARNESS_CPPFLAGS) $(CPPFLAGS) \
	    -I$(srcdir)/lib/addon -I$(srcdir)/lib/io $(IO_DEPS_CFLAGS) $(CLBLAST_CFLAGS) $(HARNESS_CFLAGS) \
	    $(WITH_MPI_CPPFLAGS)

format:
	$(srcdir)/.ci/lint reformat
