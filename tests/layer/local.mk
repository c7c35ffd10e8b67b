## -rpath makes Libtool build a shared module although it is never installed.
check_LTLIBRARIES += tests/layer/strict_gpu.la
tests_layer_strict_gpu_la_SOURCES = \
	tests/layer/strict_gpu.h \
	tests/layer/gpu/buffers.c \
	tests/layer/gpu/callbacks.c \
	tests/layer/gpu/commands.c \
	tests/layer/gpu/contexts.c \
	tests/layer/gpu/control.c \
	tests/layer/gpu/devices.c \
	tests/layer/gpu/entry.c \
	tests/layer/gpu/environment.c \
	tests/layer/gpu/events.c \
	tests/layer/gpu/functions.h \
	tests/layer/gpu/identity.c \
	tests/layer/gpu/kernels.c \
	tests/layer/gpu/layer.h \
	tests/layer/gpu/objects.c \
	tests/layer/gpu/pacing.c \
	tests/layer/gpu/platforms.c \
	tests/layer/gpu/programs.c \
	tests/layer/gpu/queues.c \
	tests/layer/gpu/refusals.c \
	tests/layer/gpu/reply.c \
	tests/layer/gpu/serial.c \
	tests/layer/gpu/transfers.c
tests_layer_strict_gpu_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
tests_layer_strict_gpu_la_LDFLAGS = -module -shared -avoid-version -rpath $(abs_builddir)/tests/layer

if HAVE_CHECK
check_PROGRAMS += tests/layer/self_suite
TESTS += tests/layer/self_suite
tests_layer_self_suite_SOURCES = \
	tests/layer/load.c \
	tests/layer/load.h \
	tests/layer/self/devices.c \
	tests/layer/self/failures.c \
	tests/layer/self/identity.c \
	tests/layer/self/lateness.c \
	tests/layer/self/main.c \
	tests/layer/self/memory.c \
	tests/layer/self/order.c \
	tests/layer/self/pacing.c \
	tests/layer/self/rig.c \
	tests/layer/self/rig.h \
	tests/layer/self/variables.c \
	tests/layer/self/violations.c
tests_layer_self_suite_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_layer_self_suite_LDADD = $(CHECK_LIBS) $(OPENCL_LIBS)

check_PROGRAMS += tests/layer/core_suite
TESTS += tests/layer/core_suite
tests_layer_core_suite_SOURCES = \
	tests/layer/core/asynchrony.c \
	tests/layer/core/builds.c \
	tests/layer/core/callbacks.c \
	tests/layer/core/capacity.c \
	tests/layer/core/crowding.c \
	tests/layer/core/float64.c \
	tests/layer/core/identity.c \
	tests/layer/core/job.c \
	tests/layer/core/job.h \
	tests/layer/core/logs.c \
	tests/layer/core/loops.c \
	tests/layer/core/main.c \
	tests/layer/core/overlap.c \
	tests/layer/core/pinned.c \
	tests/layer/core/spares.c \
	tests/layer/core/streaming.c \
	tests/layer/core/traffic.c \
	tests/layer/core/waiting.c \
	tests/layer/load.c \
	tests/layer/load.h
tests_layer_core_suite_CPPFLAGS = $(HARNESS_CPPFLAGS)
tests_layer_core_suite_CFLAGS = $(HARNESS_CFLAGS)
tests_layer_core_suite_LDADD = $(HARNESS_LIBS) $(OPENCL_LIBS)
endif
