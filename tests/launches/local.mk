## The arithmetic of slices is hidden in the library, so this has its own copy.
if HAVE_CHECK
check_PROGRAMS += tests/launches/suite
further_tests += tests/launches/suite
tests_launches_suite_SOURCES = \
	tests/launches/geometry.c \
	tests/launches/launches.h \
	tests/launches/main.c \
	tests/launches/sizes.c \
	tests/launches/slices.c \
	tests/launches/spy.c \
	tests/launches/spy.h \
	tests/layer/load.c \
	tests/layer/load.h \
	lib/device/slice_size.c
tests_launches_suite_CPPFLAGS = $(HARNESS_CPPFLAGS) -I$(srcdir)/lib
tests_launches_suite_CFLAGS = $(HARNESS_CFLAGS)
tests_launches_suite_LDADD = $(HARNESS_LIBS) $(OPENCL_LIBS) -ldl
endif
