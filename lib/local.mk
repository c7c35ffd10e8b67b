pkginclude_HEADERS = \
	include/dim0/array.h \
	include/dim0/base.h \
	include/dim0/dim0.h \
	include/dim0/event.h \
	include/dim0/extend.h \
	include/dim0/kernel.h \
	include/dim0/loop.h \
	include/dim0/runtime.h

cl_files = \
	$(srcdir)/cl/base.cl \
	$(srcdir)/cl/cpu/columns.cl \
	$(srcdir)/cl/cpu/evaluate.cl \
	$(srcdir)/cl/cpu/fused.cl \
	$(srcdir)/cl/cpu/search.cl \
	$(srcdir)/cl/cpu/short_rows.cl \
	$(srcdir)/cl/element.cl \
	$(srcdir)/cl/fold.cl \
	$(srcdir)/cl/gpu/columns.cl \
	$(srcdir)/cl/gpu/evaluate.cl \
	$(srcdir)/cl/gpu/search.cl \
	$(srcdir)/cl/gpu/short_rows.cl \
	$(srcdir)/cl/lanes.cl \
	$(srcdir)/cl/latch.cl \
	$(srcdir)/cl/long_rows.cl \
	$(srcdir)/cl/map.cl \
	$(srcdir)/cl/operation.cl \
	$(srcdir)/cl/probe.cl \
	$(srcdir)/cl/random.cl \
	$(srcdir)/cl/rows.cl \
	$(srcdir)/cl/take.cl \
	$(srcdir)/cl/team.cl \
	$(srcdir)/cl/tree.cl

lib_LTLIBRARIES += libdim0.la
libdim0_la_SOURCES = \
	lib/array/array.c \
	lib/array/array.h \
	lib/array/borrow.c \
	lib/array/copying.c \
	lib/array/eviction.c \
	lib/array/eviction.h \
	lib/array/host_io.c \
	lib/array/housing.c \
	lib/array/housing.h \
	lib/array/row_callbacks.c \
	lib/array/row_step.c \
	lib/array/row_step.h \
	lib/array/split.c \
	lib/array/split.h \
	lib/array/staging.c \
	lib/array/staging.h \
	lib/array/storage.c \
	lib/array/storage.h \
	lib/array/transfer.c \
	lib/array/transfer.h \
	lib/array/type.c \
	lib/array/type.h \
	lib/array/writing.c \
	lib/array/writing.h \
	lib/base/containers.c \
	lib/base/containers.h \
	lib/base/error.c \
	lib/base/error.h \
	lib/base/numbers.h \
	lib/base/sized.c \
	lib/base/sized.h \
	lib/base/text.c \
	lib/base/text.h \
	lib/base/threads.c \
	lib/base/threads.h \
	lib/device/build_log.c \
	lib/device/build_log.h \
	lib/device/capture.c \
	lib/device/capture.h \
	lib/device/catalog.c \
	lib/device/catalog.h \
	lib/device/command.c \
	lib/device/compiler.c \
	lib/device/compiler.h \
	lib/device/copiers.c \
	lib/device/copiers.h \
	lib/device/disk_cache.c \
	lib/device/disk_cache.h \
	lib/device/driver_error.c \
	lib/device/driver_error.h \
	lib/device/event.c \
	lib/device/event.h \
	lib/device/lane.c \
	lib/device/lane.h \
	lib/device/lockstep.c \
	lib/device/lockstep.h \
	lib/device/memory.c \
	lib/device/memory.h \
	lib/device/notifier.c \
	lib/device/notifier.h \
	lib/device/pinned.c \
	lib/device/pinned.h \
	lib/device/polling.c \
	lib/device/polling.h \
	lib/device/program.c \
	lib/device/program.h \
	lib/device/program_pool.c \
	lib/device/program_pool.h \
	lib/device/ranks.c \
	lib/device/ranks.h \
	lib/device/replay.c \
	lib/device/replay.h \
	lib/device/reserves.c \
	lib/device/reserves.h \
	lib/device/runtime.c \
	lib/device/runtime.h \
	lib/device/scheduler.c \
	lib/device/scheduler.h \
	lib/device/selection.c \
	lib/device/selection.h \
	lib/device/settings.c \
	lib/device/settings.h \
	lib/device/spares.c \
	lib/device/spares.h \
	lib/device/task.c \
	lib/device/task.h \
	lib/device/turns.c \
	lib/device/turns.h \
	lib/exec/agenda.c \
	lib/exec/agenda.h \
	lib/exec/alignment.c \
	lib/exec/alignment.h \
	lib/exec/cutting.c \
	lib/exec/cutting.h \
	lib/exec/elements.c \
	lib/exec/function.c \
	lib/exec/launch.c \
	lib/exec/launch.h \
	lib/exec/operations.c \
	lib/exec/piece.c \
	lib/exec/piece.h \
	lib/exec/planning.c \
	lib/exec/recording.c \
	lib/exec/recording.h \
	lib/exec/reduction.c \
	lib/exec/reduction.h \
	lib/exec/rows.c \
	lib/exec/stream.c \
	lib/exec/stream.h \
	lib/exec/take.c \
	lib/exec/tree.c \
	lib/exec/tree.h \
	lib/kernel/advice.c \
	lib/kernel/advice.h \
	lib/kernel/argument.c \
	lib/kernel/argument.h \
	lib/kernel/binding.c \
	lib/kernel/binding.h \
	lib/kernel/domain.c \
	lib/kernel/driver.c \
	lib/kernel/driver.h \
	lib/kernel/embedded.h \
	lib/kernel/generate.c \
	lib/kernel/generate.h \
	lib/kernel/geometry.h \
	lib/kernel/kernel.c \
	lib/kernel/kernel.h \
	lib/kernel/parameters.c \
	lib/kernel/parameters.h \
	lib/kernel/probe.c \
	lib/kernel/probe.h \
	lib/kernel/programs.c \
	lib/kernel/programs.h \
	lib/kernel/reducer.c \
	lib/kernel/reducer.h \
	lib/kernel/words.c \
	lib/kernel/words.h \
	lib/loop/batch.c \
	lib/loop/footprint.c \
	lib/loop/footprint.h \
	lib/loop/fused_script.c \
	lib/loop/fusion.c \
	lib/loop/fusion.h \
	lib/loop/latch.c \
	lib/loop/latch.h \
	lib/loop/loop.c \
	lib/loop/loop.h \
	lib/loop/pace.c \
	lib/loop/pace.h \
	lib/loop/run.c \
	lib/loop/runner.c \
	lib/loop/runner.h \
	lib/runtime/lifetime.c
nodist_libdim0_la_SOURCES = cl/embedded.c
libdim0_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/lib
libdim0_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
libdim0_la_LIBADD = $(OPENCL_LIBS)
# current:revision:age, by Libtool's rules; it has nothing to do with the release number.
libdim0_la_LDFLAGS = $(AM_LDFLAGS) -version-info 0:0:0 -no-undefined

cl/embedded.c: $(cl_files) $(srcdir)/cl/embed.awk
	$(AM_V_GEN)$(MKDIR_P) cl && $(AWK) -f $(srcdir)/cl/embed.awk $(cl_files) >$@.part && mv $@.part $@

EXTRA_DIST += $(cl_files) cl/embed.awk
CLEANFILES += cl/embedded.c
