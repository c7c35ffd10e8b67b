if HAVE_CHECK
check_PROGRAMS += tests/failure/suite
TESTS += tests/failure/suite
tests_failure_suite_SOURCES = \
	tests/failure/failure.h \
	tests/failure/losses.c \
	tests/failure/main.c \
	tests/failure/sweep.c \
	tests/layer/core/job.c \
	tests/layer/load.c
tests_failure_suite_CPPFLAGS = $(HARNESS_CPPFLAGS)
tests_failure_suite_CFLAGS = $(HARNESS_CFLAGS)
tests_failure_suite_LDADD = $(HARNESS_LIBS) $(OPENCL_LIBS)
endif
