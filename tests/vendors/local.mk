EXTRA_DIST += tests/vendors/run.sh

.PHONY: vendor-tests check-vendors clean-vendor-drivers
distclean-local: clean-vendor-drivers
clean-vendor-drivers:
	rm -rf tests/vendors/installed

if HAVE_CHECK
## `make check` builds these, so that they keep compiling, but does not run them.
check_PROGRAMS += tests/vendors/core_suite tests/vendors/same_bits

tests_vendors_same_bits_SOURCES = \
	tests/vendors/compilers.c \
	tests/vendors/drivers.c tests/vendors/drivers.h \
	tests/vendors/same_bits.c tests/vendors/same_bits.h \
	tests/vendors/shared_state.c \
	tests/vendors/sums.c \
	tests/vendors/terms.c tests/vendors/terms.h
tests_vendors_same_bits_CPPFLAGS = $(HARNESS_CPPFLAGS)
tests_vendors_same_bits_CFLAGS = $(HARNESS_CFLAGS)
tests_vendors_same_bits_LDADD = $(HARNESS_LIBS)

tests_vendors_core_suite_SOURCES = \
	tests/vendors/alternate.c tests/vendors/drivers.c tests/vendors/drivers.h
tests_vendors_core_suite_CPPFLAGS = $(HARNESS_CPPFLAGS)
tests_vendors_core_suite_CFLAGS = $(HARNESS_CFLAGS)
tests_vendors_core_suite_LDFLAGS = -Wl,--wrap=d0_runtime_open
tests_vendors_core_suite_LDADD = $(tests_core_suite_OBJECTS) $(tests_core_suite_LDADD)
EXTRA_tests_vendors_core_suite_DEPENDENCIES = $(tests_core_suite_OBJECTS)

vendor-tests: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) tests/vendors/core_suite$(EXEEXT) tests/vendors/same_bits$(EXEEXT)

check-vendors: vendor-tests
	POCL7_PREFIX='$(POCL7_PREFIX)' INTEL_PREFIX='$(INTEL_PREFIX)' \
	    $(SHELL) $(srcdir)/tests/vendors/run.sh || test $$? = 77
else
vendor-tests check-vendors:
	@echo "skipped: configure did not find Check"
endif
