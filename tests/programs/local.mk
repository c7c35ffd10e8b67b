PROGRAM_TESTS = \
	tests/programs/test_usage.py \
	tests/programs/test_npy.py \
	tests/programs/test_output.py \
	tests/programs/test_compute.py \
	tests/programs/test_examples.py \
	tests/programs/test_strict.py
TESTS += $(PROGRAM_TESTS)
EXTRA_DIST += $(PROGRAM_TESTS) tests/programs/support.py tests/programs/large_files.py

check_PROGRAMS += tests/programs/npy_echo
tests_programs_npy_echo_SOURCES = tests/programs/npy_echo.c tools/print.c
tests_programs_npy_echo_LDADD = tools/libnpy.la libdim0.la

if HAVE_CXX17
check_PROGRAMS += tests/programs/first_cxx
tests_programs_first_cxx_SOURCES = tests/programs/first_cxx.cc
tests_programs_first_cxx_CXXFLAGS = $(AM_CXXFLAGS) -pedantic-errors -Wall -Wextra -Werror
tests_programs_first_cxx_LDADD = libdim0.la
endif

## Needs 3.2 GB of disk, under tests/scratch.
.PHONY: check-long-programs
check-long-programs: tools/dim0$(EXEEXT)
if HAVE_NUMPY
	$(AM_TESTS_ENVIRONMENT) $(PYTHON) -B $(srcdir)/tests/programs/large_files.py
else
	@echo "SKIP: tests/programs/large_files.py: configure found no Python with NumPy"
endif
