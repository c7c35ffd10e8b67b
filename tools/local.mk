if HAVE_IO
## What the command shares with the examples.
noinst_LTLIBRARIES += tools/libcommon.la
tools_libcommon_la_SOURCES = \
	tools/common/console.c tools/common/console.h \
	tools/common/interrupt.c tools/common/interrupt.h \
	tools/common/operand.c tools/common/operand.h \
	tools/common/text.c tools/common/text.h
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
tools_dim0_LDADD = $(PROGRAM_LIBS)
endif
