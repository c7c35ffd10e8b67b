## The scales and the reading of code are hidden in the library, so this has its own copy.
if HAVE_CHECK
check_PROGRAMS += tests/balance/suite
further_tests += tests/balance/suite
tests_balance_suite_SOURCES = \
	lib/balance/scales.c \
	lib/device/stopwatch.c \
	lib/kernel/words.c \
	tests/balance/arrays.c \
	tests/balance/decisions.c \
	tests/balance/main.c \
	tests/balance/moves.c \
	tests/balance/rig.c \
	tests/balance/rig.h \
	tests/layer/load.c
tests_balance_suite_CPPFLAGS = $(HARNESS_CPPFLAGS) -I$(srcdir)/lib
tests_balance_suite_CFLAGS = $(HARNESS_CFLAGS)
tests_balance_suite_LDADD = $(HARNESS_LIBS) $(OPENCL_LIBS)
endif
