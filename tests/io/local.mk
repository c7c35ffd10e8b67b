## Included under HAVE_IO.
include tests/io/fuzz.mk

check_PROGRAMS += tests/io/fuzz_file
tests_io_fuzz_file_SOURCES = tests/io/fuzz_file.c tests/io/replay.c
tests_io_fuzz_file_LDADD = libdim0-io.la libdim0.la
