if HAVE_IO
## What the command shares with the examples.
noinst_LTLIBRARIES += tools/libcommon.la
tools_libcommon_la_SOURCES = \
	tools/common/console.c tools/common/console.h \
	tools/common/interrupt.c tools/common/interrupt.h \
	tools/common/operand.c tools/common/operand.h \
	tools/common/recovery.c tools/common/recovery.h \
	tools/common/text.c tools/common/text.h \
	tools/common/world.c tools/common/world.h
tools_libcommon_la_CPPFLAGS = $(AM_CPPFLAGS) $(WITH_MPI_CPPFLAGS)
tools_libcommon_la_LIBADD = $(WITH_MPI_LIBS) -lm
PROGRAM_LIBS = tools/libcommon.la libdim0-io.la libdim0.la

bin_PROGRAMS += tools/dim0
tools_dim0_SOURCES = \
	tools/command.c tools/command.h \
	tools/compute.c \
	tools/devices.c \
	tools/info.c \
	tools/inputs.c tools/inputs.h \
	tools/literal.c tools/literal.h \
	tools/main.c \
	tools/meter.c tools/meter.h \
	tools/print.c tools/print.h \
	tools/request.c tools/request.h
tools_dim0_SOURCES += \
	tools/selftest/belongings.c \
	tools/selftest/check.h \
	tools/selftest/compare.c \
	tools/selftest/data.c \
	tools/selftest/forms.c \
	tools/selftest/groups.c \
	tools/selftest/loops.c \
	tools/selftest/numbers.c \
	tools/selftest/pacing.c \
	tools/selftest/plain.c tools/selftest/plain.h \
	tools/selftest/random.c \
	tools/selftest/reductions.c \
	tools/selftest/reference.c tools/selftest/reference.h \
	tools/selftest/report.c tools/selftest/report.h \
	tools/selftest/selftest.c \
	tools/selftest/speed.c \
	tools/selftest/stage.c tools/selftest/stage.h \
	tools/selftest/staples.c tools/selftest/staples.h \
	tools/selftest/stopwatch.c tools/selftest/stopwatch.h \
	tools/selftest/survey.c tools/selftest/survey.h \
	tools/selftest/trial.c tools/selftest/trial.h \
	tools/selftest/worker.c tools/selftest/worker.h
tools_dim0_LDADD = $(PROGRAM_LIBS) $(OPENCL_LIBS)
if HAVE_NN
tools_dim0_SOURCES += tools/selftest/products.c tools/selftest/training.c
tools_dim0_LDADD += libdim0-nn.la libdim0-blas.la -lm
endif
endif
