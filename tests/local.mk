AM_TESTS_ENVIRONMENT = \
	abs_top_builddir='$(abs_top_builddir)'; abs_top_srcdir='$(abs_top_srcdir)'; \
	. '$(abs_top_srcdir)/tests/support/environment.sh';
EXTRA_DIST += tests/support/environment.sh tests/support/leaks.supp

clean-local: clean-test-scratch
clean-test-scratch:
	rm -rf tests/scratch

# A Check program takes these three, and includes "harness.h".
HARNESS_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests/support
HARNESS_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
HARNESS_LIBS = tests/support/libharness.la libdim0.la $(CHECK_LIBS) -lm

if HAVE_CHECK
check_LTLIBRARIES += tests/support/libharness.la
tests_support_libharness_la_SOURCES = tests/support/harness.c tests/support/harness.h
tests_support_libharness_la_CFLAGS = $(HARNESS_CFLAGS)
endif
