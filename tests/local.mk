AM_TESTS_ENVIRONMENT = \
	abs_top_builddir='$(abs_top_builddir)'; abs_top_srcdir='$(abs_top_srcdir)'; \
	export OCLGRIND_ICD='$(OCLGRIND_ICD)'; test_target='$@'; \
	export PYTHON='$(PYTHON)' CAN_TEST_PACKAGE='$(CAN_TEST_PACKAGE)'; \
	. '$(abs_top_srcdir)/tests/support/environment.sh';
core_suite_scripts = tests/core/plain.sh tests/core/optimised.sh
further_core_scripts = tests/core/strict.sh tests/core/oclgrind.sh
EXTRA_DIST += tests/support/environment.sh tests/support/leaks.supp tests/support/lean-pocl.sh \
	tests/support/oclgrind.sh \
	tests/core/run.sh tests/core/strict_small.sh tests/core/threads.sh $(core_suite_scripts) \
	$(further_core_scripts)
EXTRA_DIST += tests/fixtures

.PHONY: clean-test-scratch check-long-core check-threads
clean-local: clean-test-scratch
clean-test-scratch:
	rm -rf tests/scratch

# A Check program takes these three, and includes "harness.h".
HARNESS_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests/support
HARNESS_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
HARNESS_LIBS = tests/support/libharness.la libdim0.la $(CHECK_LIBS)

if HAVE_CHECK
check_LTLIBRARIES += tests/support/libharness.la
tests_support_libharness_la_SOURCES = \
	tests/support/harness.c tests/support/harness.h \
	tests/support/reference.c tests/support/reference.h \
	tests/support/shelf.c tests/support/shelf.h \
	tests/support/streams.c tests/support/streams.h \
	tests/support/sweep.c tests/support/sweep.h \
	tests/support/tally.c tests/support/tally.h \
	tests/support/together.c tests/support/together.h \
	tests/support/world.c tests/support/world.h
tests_support_libharness_la_CFLAGS = $(HARNESS_CFLAGS)

check_PROGRAMS += tests/core/suite tests/long/suite
TESTS += $(core_suite_scripts)
further_tests += $(further_core_scripts)

tests_core_suite_SOURCES = \
	tests/core/arrays.c \
	tests/core/backings.c \
	tests/core/bad_input.c \
	tests/core/borrow.c \
	tests/core/cases.c \
	tests/core/common.c \
	tests/core/conditions.c \
	tests/core/core.h \
	tests/core/devices.c \
	tests/core/elements.c \
	tests/core/embedding.c \
	tests/core/events.c \
	tests/core/forks.c \
	tests/core/functions.c \
	tests/core/loop_callbacks.c \
	tests/core/loop_misuse.c \
	tests/core/loop_property.c \
	tests/core/loop_ranks.c \
	tests/core/loop_steps.c \
	tests/core/loop_threads.c \
	tests/core/loops.c \
	tests/core/loops.h \
	tests/core/main.c \
	tests/core/misuse.c \
	tests/core/model.c \
	tests/core/order.c \
	tests/core/property.c \
	tests/core/queues.c \
	tests/core/ragged.c \
	tests/core/ragged.h \
	tests/core/ragged_arrays.c \
	tests/core/ragged_job.c \
	tests/core/ragged_misuse.c \
	tests/core/random.c \
	tests/core/rank_failures.c \
	tests/core/ranks.c \
	tests/core/raw.c \
	tests/core/rows.c \
	tests/core/sources.c \
	tests/core/stats.c \
	tests/core/streaming.c \
	tests/core/tasks.c \
	tests/core/threads.c \
	tests/core/walk.c
tests_core_suite_CPPFLAGS = $(HARNESS_CPPFLAGS)
tests_core_suite_CFLAGS = $(HARNESS_CFLAGS)
tests_core_suite_LDADD = $(HARNESS_LIBS) $(OPENCL_LIBS)

## The monitor's functions are hidden in the library, so this has its own copy.
check_PROGRAMS += tests/monitor/suite
TESTS += tests/monitor/suite
tests_monitor_suite_SOURCES = tests/monitor/suite.c lib/monitor/monitor.c lib/monitor/timeline.c \
	lib/monitor/trace.c lib/monitor/verdict.c lib/base/containers.c lib/base/text.c lib/base/threads.c
tests_monitor_suite_CPPFLAGS = $(HARNESS_CPPFLAGS) -I$(srcdir)/lib
tests_monitor_suite_CFLAGS = $(HARNESS_CFLAGS)
tests_monitor_suite_LDADD = $(HARNESS_LIBS)

tests_long_suite_SOURCES = \
	tests/long/endurance.c \
	tests/long/large.c \
	tests/long/long.h \
	tests/long/main.c \
	tests/long/property.c \
	tests/long/streaming.c
tests_long_suite_CPPFLAGS = $(HARNESS_CPPFLAGS)
tests_long_suite_CFLAGS = $(HARNESS_CFLAGS)
tests_long_suite_LDADD = $(HARNESS_LIBS)

## The core's suite runs again, with both shapes optimised as they are outside the tests.
check-long-core: all
	$(MAKE) $(AM_MAKEFLAGS) tests/long/suite$(EXEEXT) tests/core/suite$(EXEEXT) \
	    tests/layer/strict_gpu.la
	$(AM_TESTS_ENVIRONMENT) CHECK_THOROUGHLY=1 $(SHELL) $(srcdir)/tests/core/strict.sh
	$(AM_TESTS_ENVIRONMENT) CK_FORK=yes $(SHELL) $(srcdir)/tests/core/plain.sh
	$(AM_TESTS_ENVIRONMENT) CK_INCLUDE_TAGS='small small-in-parts' DIM0_KERNEL_SHAPE=gpu \
	    $(SHELL) $(srcdir)/tests/core/plain.sh
	$(AM_TESTS_ENVIRONMENT) tests/long/suite$(EXEEXT)

## For a build with --enable-sanitizers=thread.
check-threads: tests/core/suite$(EXEEXT) tests/layer/core_suite$(EXEEXT) tests/layer/strict_gpu.la
	$(AM_TESTS_ENVIRONMENT) $(SHELL) $(srcdir)/tests/core/threads.sh
else
check-long-core check-threads:
	@echo "skipped: configure did not find Check"
endif
