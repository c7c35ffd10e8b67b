PROGRAM_TESTS = \
	tests/programs/test_anneal.py \
	tests/programs/test_batch_scripts.py \
	tests/programs/test_compute.py \
	tests/programs/test_files.py \
	tests/programs/test_first.py \
	tests/programs/test_info.py \
	tests/programs/test_output.py \
	tests/programs/test_printing.py \
	tests/programs/test_progress.py \
	tests/programs/test_ragged_kernel.py \
	tests/programs/test_raw_kernel.py \
	tests/programs/test_selftest.py \
	tests/programs/test_usage.py
TESTS += $(PROGRAM_TESTS)
further_tests += tests/programs/test_strict.py
EXTRA_DIST += tests/programs/test_strict.py
EXTRA_DIST += $(PROGRAM_TESTS) tests/programs/support.py tests/programs/large_files.py \
	tests/programs/annealing.py tests/programs/million_steps.py \
	tests/programs/selftesting.py tests/programs/whole_selftest.py

if HAVE_IO
check_PROGRAMS += tests/programs/print_files
tests_programs_print_files_SOURCES = tests/programs/print_files.c tools/print.c
tests_programs_print_files_LDADD = libdim0-io.la libdim0.la
endif

if HAVE_CXX17
check_PROGRAMS += tests/programs/first_cxx
tests_programs_first_cxx_SOURCES = tests/programs/first_cxx.cc
tests_programs_first_cxx_CXXFLAGS = $(AM_CXXFLAGS) -pedantic-errors -Wall -Wextra -Werror
tests_programs_first_cxx_LDADD = libdim0.la
endif

## Needs 3.2 GB of disk, under tests/scratch.
.PHONY: check-long-programs
check-long-programs: all
if HAVE_NUMPY
	$(MAKE) $(AM_MAKEFLAGS) $(check_LTLIBRARIES)
	$(AM_TESTS_ENVIRONMENT) $(PYTHON) -B $(srcdir)/tests/programs/large_files.py || \
	    test $$? -eq 77
else
	@echo "SKIP: tests/programs/large_files.py: configure found no Python with NumPy"
endif

.PHONY: check-long-anneal
check-long-programs: check-long-anneal
check-long-anneal: all
if HAVE_NUMPY
	$(AM_TESTS_ENVIRONMENT) $(PYTHON) -B $(srcdir)/tests/programs/million_steps.py || \
	    test $$? -eq 77
else
	@echo "SKIP: tests/programs/million_steps.py: configure found no Python with NumPy"
endif

## The whole of `dim0 selftest`, on PoCL and on two simulated GPUs.
.PHONY: check-selftest
check-long-programs: check-selftest
check-selftest: all
if HAVE_NUMPY
	$(MAKE) $(AM_MAKEFLAGS) $(check_LTLIBRARIES)
	$(AM_TESTS_ENVIRONMENT) $(PYTHON) -B $(srcdir)/tests/programs/whole_selftest.py || \
	    test $$? -eq 77
else
	@echo "SKIP: tests/programs/whole_selftest.py: configure found no Python with NumPy"
endif
