if HAVE_CHECK
check_PROGRAMS += tests/failure/suite
further_tests += tests/failure/suite
tests_failure_suite_SOURCES = \
	tests/failure/borrows.c \
	tests/failure/common.c \
	tests/failure/driver.c \
	tests/failure/driver.h \
	tests/failure/failure.h \
	tests/failure/losses.c \
	tests/failure/main.c \
	tests/failure/refusals.c \
	tests/failure/repeating.c \
	tests/failure/start.c \
	tests/failure/sweep.c \
	tests/failure/workloads.c \
	tests/failure/workloads.h \
	tests/layer/core/job.c \
	tests/layer/load.c
tests_failure_suite_CPPFLAGS = $(HARNESS_CPPFLAGS)
tests_failure_suite_CFLAGS = $(HARNESS_CFLAGS)
tests_failure_suite_LDADD = $(HARNESS_LIBS) $(OPENCL_LIBS) -ldl

check-long-failure: tests/failure/suite$(EXEEXT) tests/layer/strict_gpu.la
	$(AM_TESTS_ENVIRONMENT) tests/failure/suite$(EXEEXT) --long
else
check-long-failure:
	@echo "skipped: configure did not find Check"
endif

.PHONY: check-long-failure
check-long: check-long-failure
