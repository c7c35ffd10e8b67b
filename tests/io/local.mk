## Included under HAVE_IO.
include tests/io/fuzz.mk

io_python_tests = tests/io/test_reading.py tests/io/test_refusals.py tests/io/test_writing.py
TESTS += $(io_python_tests)
EXTRA_DIST += $(io_python_tests) tests/io/fixtures.py tests/io/io_support.py \
	tests/io/large_archive.py

check_PROGRAMS += tests/io/fuzz_file tests/io/probe
tests_io_fuzz_file_SOURCES = tests/io/fuzz_file.c tests/io/replay.c
tests_io_fuzz_file_LDADD = libdim0-io.la libdim0.la
tests_io_probe_SOURCES = tests/io/probe.c
tests_io_probe_LDADD = libdim0-io.la libdim0.la

if HAVE_CHECK
check_PROGRAMS += tests/io/suite
TESTS += tests/io/suite
tests_io_suite_SOURCES = tests/io/loading.c tests/io/ranks.c tests/io/suite.c tests/io/suite.h \
	tests/io/writers.c
tests_io_suite_CPPFLAGS = $(HARNESS_CPPFLAGS)
tests_io_suite_CFLAGS = $(HARNESS_CFLAGS)
tests_io_suite_LDADD = libdim0-io.la $(HARNESS_LIBS)
endif

## Needs 4.5 GB of disk, under tests/scratch.
long_io_check = check-long-io
check-long-io: all
if HAVE_NUMPY
	$(MAKE) $(AM_MAKEFLAGS) tests/io/probe$(EXEEXT)
	$(AM_TESTS_ENVIRONMENT) $(PYTHON) -B $(srcdir)/tests/io/large_archive.py
else
	@echo "skipped: configure found no Python with NumPy"
endif
