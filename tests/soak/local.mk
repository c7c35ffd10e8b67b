if HAVE_CHECK
## It links the core's objects rather than the library, so that heap.c stands before their malloc.
COUNTED_HEAP_FLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign \
	-Wl,--wrap=strdup,--wrap=free

check_LTLIBRARIES += tests/soak/libsoak.la
tests_soak_libsoak_la_SOURCES = \
	tests/soak/checks.c \
	tests/soak/conditions.c \
	tests/soak/contention.c \
	tests/soak/dice.c \
	tests/soak/growth.c \
	tests/soak/hazards.c \
	tests/soak/heap.c \
	tests/soak/heap.h \
	tests/soak/host_access.c \
	tests/soak/launches.c \
	tests/soak/loops.c \
	tests/soak/making.c \
	tests/soak/operations.c \
	tests/soak/operations.h \
	tests/soak/ragged.c \
	tests/soak/report.c \
	tests/soak/round.c \
	tests/soak/soak.h \
	tests/soak/stage.c \
	tests/soak/tasks.c \
	tests/soak/twin.c \
	tests/soak/twin.h \
	tests/soak/watchdog.c \
	tests/soak/worker.c \
	tests/support/reference.c
tests_soak_libsoak_la_CPPFLAGS = $(HARNESS_CPPFLAGS)
tests_soak_libsoak_la_CFLAGS = $(HARNESS_CFLAGS)
tests_soak_libsoak_la_LIBADD = $(libdim0_la_OBJECTS) $(OPENCL_LIBS) -lm
EXTRA_tests_soak_libsoak_la_DEPENDENCIES = $(libdim0_la_OBJECTS)

check_PROGRAMS += tests/soak/soak tests/soak/shortage
further_tests += tests/soak/soak tests/soak/shortage
tests_soak_soak_SOURCES = tests/soak/main.c
tests_soak_soak_LDFLAGS = $(AM_LDFLAGS) $(COUNTED_HEAP_FLAGS)
tests_soak_soak_LDADD = tests/soak/libsoak.la
tests_soak_shortage_SOURCES = tests/soak/shortage.c
tests_soak_shortage_LDFLAGS = $(AM_LDFLAGS) $(COUNTED_HEAP_FLAGS)
tests_soak_shortage_LDADD = tests/soak/libsoak.la

check-soak: tests/soak/soak$(EXEEXT) tests/layer/strict_gpu.la
	$(AM_TESTS_ENVIRONMENT) SOAK_SECONDS=$${SOAK_SECONDS:-1200} tests/soak/soak$(EXEEXT)

check-long-shortage: tests/soak/shortage$(EXEEXT) tests/layer/strict_gpu.la
	$(AM_TESTS_ENVIRONMENT) tests/soak/shortage$(EXEEXT) --long
else
check-soak check-long-shortage:
	@echo "skipped: configure did not find Check"
endif

.PHONY: check-soak check-long-shortage
check-long: check-long-shortage
