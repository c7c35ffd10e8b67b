## Included under HAVE_IO.
TESTS += tests/zarr/suite.py tests/zarr/zarr2.sh
EXTRA_DIST += \
	tests/zarr/handmade.py \
	tests/zarr/large.py \
	tests/zarr/metadata.py \
	tests/zarr/reading.py \
	tests/zarr/replacing.py \
	tests/zarr/seeds.py \
	tests/zarr/suite.py \
	tests/zarr/support.py \
	tests/zarr/writing.py \
	tests/zarr/zarr2.sh

fuzz_targets += tests/zarr/fuzz_chunk tests/zarr/fuzz_metadata

## These call what the library does not export, so they take its objects.
check_PROGRAMS += tests/zarr/driver tests/zarr/fuzz_chunk tests/zarr/fuzz_metadata
ZARR_TEST_LIBS = $(libdim0_io_la_OBJECTS) $(libdim0_io_la_LIBADD)

tests_zarr_driver_SOURCES = tests/zarr/driver.c tests/zarr/faults.c tests/zarr/faults.h
tests_zarr_driver_CPPFLAGS = $(IO_CPPFLAGS)
tests_zarr_driver_LDADD = $(ZARR_TEST_LIBS)
tests_zarr_driver_DEPENDENCIES = libdim0-io.la
tests_zarr_driver_LDFLAGS = $(AM_LDFLAGS) -no-install \
	-Wl,--wrap=d0io_open_at,--wrap=pwrite,--wrap=mkdirat,--wrap=unlinkat,--wrap=fsync \
	-Wl,--wrap=renameat,--wrap=renameat2,--wrap=sched_getaffinity

tests_zarr_fuzz_chunk_SOURCES = tests/zarr/fuzz_chunk.c tests/io/replay.c
tests_zarr_fuzz_chunk_CPPFLAGS = $(IO_CPPFLAGS)
tests_zarr_fuzz_chunk_LDADD = $(ZARR_TEST_LIBS)
tests_zarr_fuzz_chunk_DEPENDENCIES = libdim0-io.la

tests_zarr_fuzz_metadata_SOURCES = tests/zarr/fuzz_metadata.c tests/io/replay.c
tests_zarr_fuzz_metadata_CPPFLAGS = $(IO_CPPFLAGS)
tests_zarr_fuzz_metadata_LDADD = $(ZARR_TEST_LIBS)
tests_zarr_fuzz_metadata_DEPENDENCIES = libdim0-io.la

long_zarr_tests = check-long-zarr
check-long-zarr: tests/zarr/driver$(EXEEXT)
if HAVE_NUMPY
	$(AM_TESTS_ENVIRONMENT) $(PYTHON) -B $(srcdir)/tests/zarr/suite.py large
else
	@echo "SKIP: tests/zarr/large.py: configure found no Python with NumPy"
endif
